"""An encoder and a decoder with attention that learn to reverse sequences of different lengths."""

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader

torch.manual_seed(4)


def collate(batch):
    source = pad_sequence(batch, batch_first=True, padding_value=0)
    return source, torch.tensor([len(s) for s in batch]), pad_sequence([s.flip(0) for s in batch], True)


class Seq2Seq(nn.Module):
    def __init__(self, vocab, width):
        super().__init__()
        self.embed = nn.Embedding(vocab, width, padding_idx=0)
        self.encoder = nn.GRU(width, width // 2, num_layers=2, dropout=0.1, bidirectional=True, batch_first=True)
        self.cell = nn.LSTMCell(2 * width, width)
        self.v = nn.Parameter(torch.FloatTensor(width).uniform_(-0.1, 0.1))
        self.out = nn.Linear(2 * width, vocab)

    def forward(self, source, lengths, target):
        self.encoder.flatten_parameters()
        packed = pack_padded_sequence(self.embed(source), lengths.cpu(), batch_first=True, enforce_sorted=False)
        memory, hidden = self.encoder(packed)
        memory, _ = pad_packed_sequence(memory, batch_first=True)
        h = torch.cat((hidden[-2, :, :], hidden[-1, :, :]), dim=1)
        c, token = h.new_zeros(h.size()), source.new_ones(len(source))
        outputs = torch.zeros(*target.shape, self.out.out_features)
        for t in range(target.size(1)):
            scores = (memory + h.unsqueeze(1)).tanh() @ self.v
            scores.data.masked_fill_(source.eq(0), -float("inf"))
            context = F.softmax(scores, 1).unsqueeze(1).bmm(memory).squeeze(1)
            h, c = self.cell(torch.cat([self.embed(token), context], -1), (h, c))
            outputs[:, t] = self.out(torch.cat([h, context], 1))
            token = target[:, t] if torch.rand(1) < 0.5 else outputs[:, t].topk(1)[1].squeeze(-1).detach()
        return F.log_softmax(outputs, dim=-1)


data = [torch.randint(2, 9, (int(n),)) for n in torch.randint(2, 6, (12,))]
model = Seq2Seq(9, 8)
optimizer = torch.optim.Adadelta(model.parameters())
for source, lengths, target in DataLoader(data, 4, shuffle=True, collate_fn=collate):
    loss = nn.NLLLoss(ignore_index=0)(model(source, lengths, target).permute(0, 2, 1), target)
    optimizer.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), max_norm=1)
    optimizer.step()
    print(f"loss {loss:.4f} ppl {loss.exp():7.3f} norm {norm:.4f}")
