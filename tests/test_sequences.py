"""Embeddings, recurrent layers and attention as modules: against PyTorch, compiled, and on the "cuda" device."""

import copy
import pickle

import pytest

import minigrad
from tests.oracle import ENGINES, assert_same, check, is_tensor, names, on_both, run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::minigrad.jit.CompileWarning")

# x is a batch of 3 sequences of length 5, time first; y has length 4. xb and yb are the same, batch first.
INPUTS = """rnn = nn.utils.rnn
x, y = torch.randn(5, 3, 4).to(device).requires_grad_(), torch.randn(4, 3, 4).to(device).requires_grad_()
xb, yb = (each.detach().transpose(0, 1).contiguous().requires_grad_() for each in (x, y))
noise, ids = torch.randn(6, 5, 5).to(device), torch.randint(6, (3, 5)).to(device)
lengths, offsets = [2, 5, 3], torch.tensor([0, 4, 4, 9]).to(device)
pad = (torch.arange(5) >= torch.tensor(lengths)[:, None]).to(device)
future = nn.Transformer.generate_square_subsequent_mask(5, device)
"""
PACKED = "rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)"
RECURRENT = [
    ("RNN(4, 3)", "m(x)"), ("RNN(4, 3, 2, 'relu', False, True, 0.3, True)", "m(xb)"), ("RNN(4, 5, 2)", "m(x[:, 0], noise[0, :2])"),
    ("GRU(4, 3)", "m(x)"), ("GRU(4, 5, 2, batch_first=True, dropout=0.5, bidirectional=True)", "m(xb, noise[:4, :3])"),
    ("GRU(4, 3, bias=False, batch_first=True)", "m(x[:, 0])"), ("GRU(4, 4, 2, bidirectional=True)", f"m({PACKED}, y)"),
    ("LSTM(4, 3)", "m(x)"), ("LSTM(4, 4, 2, dropout=0.4, bidirectional=True)", "m(x, (y, y * 2))"),
    ("LSTM(4, 3, 3, bias=False, batch_first=True, dropout=0.2)", "F.dropout(m(xb)[0])"), ("LSTM(4, 4)", "m(x[:1, 0], [y[0, :1], y[1, :1]])"),
    ("LSTM(4, 5, 2, bidirectional=True, proj_size=2)", "m(x, (y[..., :2], noise[:4, :3]))"), ("LSTM(4, 3)", "m(y, m(x)[1])"),
    ("LSTM(4, 4, 2, dropout=0.3, bidirectional=True)", f"(out := m({PACKED}, (y, -y))), rnn.pad_packed_sequence(out[0], True, -1.0, 7)"),
    ("RNN(4, 2, bidirectional=True)", "rnn.unpack_sequence(m(rnn.pack_sequence([x[:, 0], y[:, 0], y[:, 1], x[:1, 1]]))[0])"),
    ("RNNCell(4, 3)", "m(x[1], m(x[0]))"), ("RNNCell(4, 3, False, 'relu')", "m(x[0, 0])"), ("GRUCell(4, 4)", "m(x[0], y[0]), m(x[0, 0], y[0, 0])"),
    ("GRUCell(4, 3, bias=False)", "m(x[0])"), ("LSTMCell(4, 3)", "m(x[1], m(x[0])), m(x[1, 0], m(x[0, 0]))"),
]  # fmt: skip
EMBEDDINGS = [
    ("Embedding(6, 3)", "m(ids), m(ids.T), m(ids[:0])"), ("Embedding(6, 3, padding_idx=-2)", "m(ids)"),
    ("Embedding(6, 3, 1, 1.5, 1.0, True)", "m(ids)"), ("Embedding(7, 3, max_norm=1)", "m(ids)"),
    ("Embedding.from_pretrained(noise[:, 0].clone())", "m(ids) * x.sum()"),
    ("Embedding.from_pretrained(noise[:, 0].clone(), freeze=False, padding_idx=0)", "m(ids)"),
    ("EmbeddingBag(6, 3)", "m(ids), m(ids.flatten(), offsets)"), ("EmbeddingBag(6, 3, 1.0, mode='max', padding_idx=2)", "m(ids.flatten(), offsets)"),
    ("EmbeddingBag(6, 3, mode='sum', include_last_offset=True)", "m(ids.flatten()[:9], offsets, x.flatten()[:9])"),
    ("EmbeddingBag.from_pretrained(noise[:, 0].clone(), False, mode='sum', padding_idx=1)", "m(ids, None, xb[..., 0])"),
]  # fmt: skip
HEADS = "[each.unflatten(-1, (2, 2)).transpose(1, 2) for each in m(xb).split(4, 2)]"
ATTENTION = [
    ("Linear(4, 12)", f"F.dropout(out := F.scaled_dot_product_attention(*{HEADS}, is_causal=True)), out.transpose(1, 2).view(3, 5, 4)"),
    ("Linear(4, 12)", f"F.dropout(F.scaled_dot_product_attention(*{HEADS}, ~pad[:, None, None], 0.3))"),
    ("Linear(4, 12)", f"F.dropout(F.scaled_dot_product_attention(*{HEADS}, ~pad[:, None, :, None]))"),
    ("Linear(4, 2)", "F.scaled_dot_product_attention(x.view(1, 6, 5, 2), k := m(y).view(1, 2, 6, 2), k, enable_gqa=True)"),
    ("MultiheadAttention(4, 2)", "m(x, x, x)"), ("MultiheadAttention(4, 2, 0.3)", "m(y, x, x, pad, average_attn_weights=False)"),
    ("MultiheadAttention(4, 2, 0.3, batch_first=True)", "F.dropout(m(xb, xb, xb, pad, False, future < 0)[0])"),
    ("MultiheadAttention(4, 1, bias=False, kdim=3, vdim=2, batch_first=True)", "m(yb, xb[..., :3], xb[..., 2:], attn_mask=noise[:3, :4])"),
    ("MultiheadAttention(4, 2, 0.2, True, True, True)", "m(x, x, x * 2, noise[0, :3], attn_mask=noise)"),
    ("MultiheadAttention(4, 2, batch_first=True)", "m(y[:, 0], x[:, 0], x[:, 1], pad[0], True, noise[:2, :4] > 9, False)"),
    ("MultiheadAttention(4, 4, add_bias_kv=True)", "m(x, x, x, attn_mask=future, is_causal=True), m(x, x, x, None, False, future, is_causal=True)"),
    ("TransformerEncoderLayer(4, 2, 6)", "m(x, future, is_causal=True), m(x[:, 0])"),
    ("TransformerEncoderLayer(4, 2, 6, 0.3, 'gelu', 1e-3, True, True, False)", "m(xb, future < 0, pad)"),
    ("TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, batch_first=True), 2)", "m(xb, src_key_padding_mask=pad), m(xb, None, pad.flip(1))"),
    ("TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, 0.2, nn.GELU(), batch_first=True), 1, nn.LayerNorm(4), False)", "m(xb, None, pad)"),
    ("TransformerDecoderLayer(4, 2, 6, 0.2, F.silu, norm_first=True)", "m(x, y, future, noise[0, :, :4], tgt_is_causal=True)"),
    ("TransformerDecoder(nn.TransformerDecoderLayer(4, 1, 6, batch_first=True), 2)", "m(yb, xb, memory_key_padding_mask=pad)"),
    ("Transformer(4, 2, 1, 2, 6)", "m(x, y, tgt_mask=future[:4, :4], src_key_padding_mask=pad, memory_key_padding_mask=pad)"),
    ("Transformer(4, 2, 2, 1, 6, batch_first=True)", "m(xb, yb, src_key_padding_mask=pad, tgt_key_padding_mask=pad[:, :4])"),
]  # fmt: skip
CASES = RECURRENT + EMBEDDINGS + ATTENTION
every_case = pytest.mark.parametrize(("module", "call"), CASES)


@pytest.fixture(autouse=True)
def _restore_the_default_dtype():
    yield
    for engine in ENGINES:
        engine.set_default_dtype(engine.float32)


def tensors_in(result):
    if isinstance(result, tuple | list):
        return [tensor for each in result for tensor in tensors_in(each)]
    return [result] if is_tensor(result) else []


def setting(torch, module, device="cpu", dtype="float64"):
    torch.manual_seed(0)
    torch.set_default_dtype(getattr(torch, dtype))
    scope = names(torch) | {"device": device, "__name__": "case"}
    exec(f"{INPUTS}m = nn.{module}.to(device)", scope)
    return scope


def observed(torch, module, call, **place):
    """Everything that a program could see of the module, in training and then in inference."""
    scope = setting(torch, module, **place)
    m = scope["m"]
    found = {"repr": repr(m), "state": copy.deepcopy(dict(m.state_dict())), "training": eval(call, scope)}
    outputs = [each for each in tensors_in(found["training"]) if each.requires_grad]
    torch.autograd.backward(outputs, [torch.randn(each.shape).to(each) for each in outputs])
    found["gradients"] = (
        {name: each.grad for name, each in m.named_parameters()},
        [scope[name].grad for name in ("x", "y", "xb", "yb")],
    )
    m.eval()
    with torch.no_grad():
        found["inference"] = eval(call, scope)
    return found, dict(m.state_dict()), torch.rand(1)


@every_case
def test_modules_match_pytorch(module, call):
    check(lambda torch: observed(torch, module, call))


@pytest.mark.parametrize(("module", "call"), [RECURRENT[i] for i in (4, 8, 9)] + [ATTENTION[0], ATTENTION[-1]])
def test_float32(module, call):
    check(lambda torch: observed(torch, module, call, dtype="float32")[0]["training"])


@every_case
def test_the_gpu_agrees_with_the_cpu(cuda, module, call):  # noqa: F811
    assert_same(*[observed(minigrad, module, call, device=device) for device in ("cuda", "cpu")])


@pytest.mark.parametrize(("module", "call"), [RECURRENT[i] for i in (1, 6, 11, 13)] + [ATTENTION[8], ATTENTION[11]])
def test_second_derivatives(module, call):
    def program(torch):
        scope = setting(torch, module)
        inputs = [scope["x"], scope["xb"], *scope["m"].parameters()]
        loss = sum(each.sin().sum() for each in tensors_in(eval(call, scope)))
        first = torch.autograd.grad(loss, inputs, create_graph=True, materialize_grads=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), inputs, materialize_grads=True)

    check(program)


STEP = """
optimizer = torch.optim.SGD(m.parameters(), 0.05, momentum=0.9)
def step(x, y, xb, yb, ids, pad):
    optimizer.zero_grad()
    loss = ({output}).sin().mean()
    loss.backward()
    optimizer.step()
    return loss
"""
TRAINED = [
    ("Embedding(6, 3, padding_idx=0, max_norm=1.5)", "m(ids)"), ("EmbeddingBag(6, 3)", "m(ids.flatten(), offsets)"),
    ("RNN(4, 3)", "m(x)[0]"), ("GRU(4, 3, batch_first=True)", "m(xb[:, :3])[0][:, -1]"), ("LSTM(4, 3, 2, dropout=0.3)", "m(x[:3])[0]"),
    ("LSTM(4, 3, bidirectional=True)", f"rnn.pad_packed_sequence(m({PACKED})[0])[0]"), ("LSTMCell(4, 3)", "m(xb[:, 1], m(xb[:, 0]))[0]"),
    ("GRUCell(4, 3)", "m(x[1], m(x[0]))"), ("RNNCell(4, 3)", "m(x[0])"), ("Linear(4, 12)", f"F.scaled_dot_product_attention(*{HEADS}, is_causal=True)"),
    ("MultiheadAttention(4, 2, 0.2)", "m(y, x, x, pad)[0]"), ("Transformer(4, 2, 1, 1, 6, batch_first=True)", "m(xb, yb, None, future[:4, :4], None, pad)"),
]  # fmt: skip


@pytest.mark.parametrize(("module", "output"), TRAINED)
def test_a_training_step_replays(module, output):
    pytest.importorskip("llvmlite")

    def train(prepare):
        scope = setting(minigrad, module)
        exec(STEP.format(output=output), scope)
        step, losses = prepare(scope["step"]), []
        for _ in range(6):
            batch = [minigrad.randn_like(scope[name]) for name in ("x", "y", "xb", "yb")]
            losses.append(step(*batch, minigrad.randint(6, (3, 5)), scope["pad"][minigrad.randperm(3)]).item())
        return step, (losses, dict(scope["m"].state_dict()))

    (compiled, ours), (_, expected) = train(minigrad.compile), train(lambda step: step)
    assert compiled.runs >= 3, str(compiled)
    assert_same(ours, expected)


@pytest.mark.parametrize(
    ("module", "call", "change"),
    [
        ("LSTM(4, 3)", "m(x[:2])[0]", "m.weight_hh_l0 = nn.Parameter(m.weight_hh_l0.detach() * 2)"),
        ("GRU(4, 3)", "m(x[:2])[0]", "m.batch_first = True"),
        (
            "MultiheadAttention(4, 2)",
            "m(x, x, x)[0]",
            "m.out_proj.weight = nn.Parameter(m.out_proj.weight.detach() * 2)",
        ),
        ("Embedding(6, 3)", "m(ids)", "m.max_norm = 0.1"),
    ],
)
def test_a_compiled_function_notices_a_changed_module(module, call, change):
    pytest.importorskip("llvmlite")
    scope = setting(minigrad, module)
    exec(f"@torch.no_grad()\ndef infer():\n    return {call}", scope)
    compiled = minigrad.compile(scope["infer"])
    for _ in range(4):
        compiled()
    assert compiled.runs, str(compiled)
    exec(change, scope)
    assert_same(compiled(), scope["infer"]())


def test_a_replayed_step_still_checks_its_ids():
    pytest.importorskip("llvmlite")
    table = minigrad.nn.Embedding(4, 2).requires_grad_(False)
    compiled = minigrad.compile(lambda ids: table(ids).sum())
    for _ in range(4):
        compiled(minigrad.tensor([0, 3]))
    assert compiled.runs
    with pytest.raises(IndexError, match="got id -1"):
        compiled(minigrad.tensor([0, -1]))


@pytest.mark.parametrize(
    "code",
    [
        "rnn.pad_sequence([x[:2, 0], x[:, 1]]), rnn.pad_sequence([ids[0, :1], ids[1]], True, -1, 'left'), rnn.pad_sequence(xb)",
        "rnn.unpad_sequence(xb, torch.tensor(lengths), batch_first=True)",
        "p = rnn.pack_padded_sequence(ids, torch.tensor([4, 4, 1]), True); p, rnn.pad_packed_sequence(p), p.double(), p.is_cuda",
        f"p = {PACKED}; repr(p), rnn.PackedSequence(p.data * 2, p.batch_sizes, p.sorted_indices), p.float().cpu()",
        f"p = {PACKED}; pickle.loads(pickle.dumps(p._replace(data=p.data.detach())))",
        "m.flatten_parameters(); m.all_weights, pickle.loads(pickle.dumps(m))(x), m(x[:, :0])",
        "out, (h, c) = m(x); out.relu_(); h.detach_(); out, h",
    ],
)
def test_padding_packing_and_members(code):
    check(lambda torch: run(torch, code, pickle=pickle, **setting(torch, "LSTM(4, 3, bidirectional=True)")))


def test_a_query_that_may_see_nothing_gets_zeros():
    code = "q = torch.randn(2, 3, requires_grad=True); y = F.scaled_dot_product_attention(q, q, q, torch.tensor([[False], [True]])); y.sum().backward(); y, q.grad"
    ours, theirs = on_both(code)
    assert_same(ours, theirs)
    assert not ours[0][0].any() and ours[1].isfinite().all()


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("nn.Embedding(5, 2)(torch.tensor([1, 5]))", IndexError, "got id 5.*from 0 to 4"),
        ("nn.Embedding(5, 2)(torch.tensor([1, -1]))", IndexError, "got id -1"),
        ("nn.Embedding(5, 2)(x)", RuntimeError, r"long\(\)"),
        ("nn.Embedding(5, 2, padding_idx=5)", AssertionError, "Padding_idx"),
        ("nn.Embedding(5, 2, sparse=True)", NotImplementedError, "sparse=True"),
        ("nn.Embedding.from_pretrained(x)", AssertionError, "matrix"),
        ("nn.EmbeddingBag(6, 2)(ids[0])", ValueError, "without offsets"),
        ("nn.EmbeddingBag(6, 2)(ids[0], offsets)", RuntimeError, "at most 5"),
        ("nn.EmbeddingBag(6, 2)(ids[0], torch.tensor([1]))", RuntimeError, "start at 0"),
        ("nn.EmbeddingBag(6, 2, scale_grad_by_freq=True)(ids)", NotImplementedError, "scale_grad_by_freq"),
        ("nn.LSTM(3, 2)(x)", RuntimeError, r"LSTM.*input_size, 3.*\(5, 3, 4\)"),
        ("nn.LSTM(4, 2).float()(x)", RuntimeError, "same dtype"),
        ("m(x[0, 0])", ValueError, "2D or 3D"),
        ("m(x[:0])", RuntimeError, "larger than 0"),
        ("m(x, y[:1])", RuntimeError, "pair"),
        ("m(x, (y[:1, :2], y[:1]))", RuntimeError, r"Expected hidden size \(1, 3, 4\) for h"),
        ("nn.GRU(4, 4)(x, (y, y))", RuntimeError, "one tensor"),
        ("nn.GRU(4, 4, proj_size=2)", ValueError, "proj_size"),
        ("nn.LSTM(4, 4, proj_size=4)", ValueError, "proj_size"),
        ("nn.RNN(4, 4, nonlinearity='gelu')", ValueError, "gelu"),
        ("nn.GRUCell(4, 4)(x)", ValueError, "one time step"),
        ("torch.gru_cell(x[0], y[0], y[:, 0], y[:, 1])", RuntimeError, "12 rows"),
        ("rnn.pack_padded_sequence(x, lengths)", RuntimeError, "enforce_sorted=False"),
        ("rnn.pack_padded_sequence(x, [6, 1, 1])", RuntimeError, "from 1 to 5"),
        ("rnn.pack_padded_sequence(xb, lengths)", RuntimeError, "batch_first=False"),
        (f"rnn.pad_packed_sequence({PACKED}, total_length=2)", ValueError, "total_length"),
        ("rnn.pad_sequence([x, xb])", RuntimeError, "first dimension"),
        ("F.scaled_dot_product_attention(x, y[..., :2], y)", RuntimeError, "expected a query"),
        ("F.scaled_dot_product_attention(xb, xb, xb, pad)", RuntimeError, "does not broadcast"),
        ("F.scaled_dot_product_attention(xb, xb, xb, future.long())", RuntimeError, "boolean or floating"),
        ("F.scaled_dot_product_attention(x, y, y, enable_gqa=True)", RuntimeError, "must divide"),
        ("nn.MultiheadAttention(4, 3)", AssertionError, "divisible"),
        ("nn.MultiheadAttention(4, 2)(xb, yb, yb)", AssertionError, "batch_first=False"),
        ("nn.MultiheadAttention(4, 2)(xb, xb, xb, pad)", RuntimeError, r"key_padding_mask has shape \(3, 5\)"),
        ("nn.TransformerEncoderLayer(4, 2, 4)(x, is_causal=True)", RuntimeError, "Need attn_mask"),
        ("nn.TransformerEncoderLayer(4, 2, 4, activation='swish')", RuntimeError, "swish"),
    ],
)
def test_mistakes(code, error, message):
    with pytest.raises(error, match=message):
        run(minigrad, code, **setting(minigrad, "LSTM(4, 4)"))
