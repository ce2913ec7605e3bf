"""Group a program's elementwise steps into loops, so that values pass from one to the next in registers."""

from dataclasses import dataclass, field

from minigrad.kernels.tracer import Buffer, Call, Map, Program, Traced


@dataclass
class Loop:
    shape: tuple[int, ...]
    maps: list[Map]
    unstored: set[Buffer] = field(default_factory=set)  # what nothing outside this loop reads

    def operands(self) -> list[Traced]:
        return [each for step in self.maps for each in (step.out, *step.inputs)]

    def admits(self, step: Map) -> bool:
        """Whether the step can join: it must see each buffer that anything here writes exactly as the rest do."""
        if step.out.shape != self.shape or _is_fold(step) or _is_fold(self.maps[0]):
            return False
        written = {each.out.buffer for each in (*self.maps, step)}
        places: dict[Buffer, object] = {}
        for each in (*self.operands(), step.out, *step.inputs):
            place = each.place(self.shape), each.dtype.itemsize
            if each.buffer in written and places.setdefault(each.buffer, place) != place:
                return False
        return True


def _is_fold(step: Map) -> bool:
    """Whether it writes to the same element more than once, as a reduction does."""
    return any(stride == 0 and length > 1 for stride, length in zip(step.out.strides, step.out.shape, strict=True))


def fuse(program: Program) -> list[Loop | Call]:
    stages: list[Loop | Call] = []
    for step in program.steps:
        if isinstance(step, Call):
            stages.append(step)
        elif stages and isinstance(stages[-1], Loop) and stages[-1].admits(step):
            stages[-1].maps.append(step)
        else:
            stages.append(Loop(step.out.shape, [step]))

    results = program.result if type(program.result) is tuple else (program.result,)
    users: dict[Buffer, set[int]] = {each.buffer: {-1} for each in results}
    for i, stage in enumerate(stages):
        for each in stage.operands() if isinstance(stage, Loop) else stage.inputs:
            if isinstance(each, Traced):
                users.setdefault(each.buffer, set()).add(i)
    for i, stage in enumerate(stages):
        if isinstance(stage, Loop):
            stage.unstored = {
                step.out.buffer
                for step in stage.maps
                if step.out.buffer.origin == "room" and users[step.out.buffer] == {i}
            }
    return stages
