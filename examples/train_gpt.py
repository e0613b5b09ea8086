"""Train a character-level GPT on a text file, then let it write. The default text is Python's own help topics.

Under `jittensor run --nproc N` or `mpiexec`, the processes divide each batch among them.
"""

import argparse
import codecs
import math
import os
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

from tqdm import tqdm

import jittensor as torch
from jittensor import nn
from jittensor.nn import functional as F

MAX_CHARACTERS = 5_000_000  # more than a short run can see; the rest of a file is not read
HELD_OUT_EVERY = 10  # one passage in ten is kept from training
REPORTS = 6


class Block(nn.Module):
    """Causal self-attention, then a two-layer network. Each adds to the residual stream."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, width = x.shape
        packed = self.query_key_value(self.attention_norm(x)).view(batch, length, 3, self.heads, -1)
        query, key, value = (part.transpose(1, 2) for part in packed.unbind(2))
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attention_out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(x)


class GPT(nn.Module):
    def __init__(self, vocabulary: int, context: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.context = context
        self.token_embedding = nn.Embedding(vocabulary, width)
        self.position_embedding = nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.1)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Logits of the character after each of `tokens`."""
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.token_embedding(tokens) + self.position_embedding(positions)
        return self.head(self.norm(self.blocks(x)))

    @torch.no_grad()
    def generate(self, tokens: torch.Tensor, count: int, temperature: float = 0.7) -> torch.Tensor:
        for _ in range(count):
            logits = self(tokens[:, -self.context :])[:, -1]
            tokens = torch.cat([tokens, torch.multinomial(F.softmax(logits / temperature, dim=-1), 1)], dim=1)
        return tokens


def read_text(path: Path) -> str:
    """UTF-8; UTF-16 or UTF-32 with a byte order mark; or else Windows-1252. Any line endings."""
    with path.open("rb") as file:
        data = file.read(4 * MAX_CHARACTERS)
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        text = data.decode("utf-32", errors="replace")
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:  # an incremental decoder allows a last character that the limit cut short
            text = codecs.getincrementaldecoder("utf-8-sig")().decode(data)
        except UnicodeDecodeError:
            print(f"{path} is not UTF-8, so it is read as Windows-1252")
            text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise ValueError("it is not plain text; save it as UTF-8")
    if len(text) > MAX_CHARACTERS:
        print(f"Using the first {MAX_CHARACTERS:,} characters of {path}")
    return text[:MAX_CHARACTERS].replace("\r\n", "\n").replace("\r", "\n")


def split(tokens: torch.Tensor, context: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Training and held-out tokens. Passages are held out all through the text, so that both are alike."""
    passages = tokens.split(max(context + 1, min(2000, len(tokens) // 100)))
    training = [passage for index, passage in enumerate(passages) if index % HELD_OUT_EVERY != 1]
    return torch.cat(training), torch.cat(passages[1::HELD_OUT_EVERY])


def draw_windows(tokens: torch.Tensor, count: int, context: int) -> torch.Tensor:
    """Rows of `context + 1` consecutive tokens, from random places."""
    starts = torch.randint(len(tokens) - context, (count, 1), device=tokens.device)
    return tokens[starts + torch.arange(context + 1, device=tokens.device)]


def loss_of(model: nn.Module, windows: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def make_optimizer(model: GPT) -> torch.optim.Optimizer:
    matrices = [p for p in model.parameters() if p.ndim > 1]
    others = [p for p in model.parameters() if p.ndim == 1]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def learn(model: nn.Module, optimizer: torch.optim.Optimizer, windows: torch.Tensor) -> torch.Tensor:
    optimizer.zero_grad()
    loss = loss_of(model, windows)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


def train_step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    windows: torch.Tensor,
    learning_rate: float,
    learn: Callable[..., torch.Tensor] = learn,
) -> float:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
    return learn(model, optimizer, windows).item()


def schedule(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short warm-up, then half a cosine."""
    return min(1.0, 20 * (step + 1) / steps) * (1 + math.cos(math.pi * step / steps)) / 2


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("text_file", nargs="?", type=Path, help="the text to learn from")
    parser.add_argument("--steps", type=positive, default=1500, help="training steps")
    parser.add_argument("--batch-size", type=positive, default=16, help="windows of text in a step")
    parser.add_argument("--context", type=positive, default=64, help="characters in a window")
    parser.add_argument("--width", type=positive, default=128, help="channels of the residual stream")
    parser.add_argument("--heads", type=positive, default=4, help="attention heads")
    parser.add_argument("--layers", type=positive, default=4, help="transformer blocks")
    parser.add_argument("--learning-rate", type=float, default=3e-3, help="at its peak")
    parser.add_argument("--sample", type=positive, default=500, help="characters to write at the end")
    parser.add_argument("--seed", type=int, default=0, help="of the weights, batches and sample")
    parser.add_argument("--device", default="cpu", help="where to train")
    args = parser.parse_args()
    if args.width % args.heads:
        parser.error(f"--width {args.width} must be a multiple of --heads {args.heads}")
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if args.batch_size % ranks:
        parser.error(f"--batch-size {args.batch_size} must be a multiple of the {ranks} processes")
    try:
        # Several topics have the same text, which would leak into the held-out part.
        text = read_text(args.text_file) if args.text_file else "\n".join(dict.fromkeys(topics.values()))
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {args.text_file}: {getattr(error, 'strerror', error)}")
    if len(text) < (needed := HELD_OUT_EVERY * (args.context + 1)):
        parser.error(
            f"the text is too short: it has {len(text)} characters, and --context {args.context} needs {needed}"
        )

    if ranks > 1:
        torch.distributed.init_process_group()
        if args.device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.manual_seed(args.seed)  # the same in every process, so that all draw the same batches
    alphabet = sorted(set(text))
    token_of = {character: token for token, character in enumerate(alphabet)}
    training, held_out = split(torch.tensor([token_of[c] for c in text], device=args.device), args.context)
    held_out_batches = [draw_windows(held_out, args.batch_size, args.context) for _ in range(16)]
    model = GPT(len(alphabet), args.context, args.width, args.heads, args.layers).to(args.device)
    optimizer = make_optimizer(model)
    trained = nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    # Several processes exchange gradients during the backward pass, which a compiled step cannot do.
    compiled = torch.compile(learn, disable=ranks > 1)
    size = sum(p.numel() for p in model.parameters())
    if rank == 0:
        print(f"{len(text):,} characters of {len(alphabet)} kinds; {size:,} parameters")

    @torch.no_grad()
    def report(step: int) -> None:
        if rank == 0:
            losses = [loss_of(model, windows).item() for windows in held_out_batches]
            tqdm.write(f"step {step:5}: held-out loss {sum(losses) / len(losses):.3f}")

    report(0)
    with tqdm(range(args.steps), unit="step", disable=rank > 0 or None) as progress:
        for step in progress:
            windows = draw_windows(training, args.batch_size, args.context).chunk(ranks)[rank]
            loss = train_step(trained, optimizer, windows, args.learning_rate * schedule(step, args.steps), compiled)
            progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
            if (step + 1) % math.ceil(args.steps / REPORTS) == 0 or step + 1 == args.steps:
                report(step + 1)

    if rank > 0:
        return
    written = model.generate(training[None, :1], args.sample)[0].tolist()
    sample = "".join(alphabet[token] for token in written)
    print("\nA sample of its writing:\n")
    print("".join(c if c.isprintable() or c.isspace() else "?" for c in sample))  # no control codes for the terminal


if __name__ == "__main__":
    main()
