"""One process of the PyTorch peer for MAT (Wen et al., 2022), on one core.

The original is not a package, so this is written from its description. It keeps its schedule: 32 games play
100 steps each, the whole decoder runs once for each agent, and an epoch is one minibatch. The environment is
free: every step shows the same arrays. Shapes: B team steps, N agents, A actions.
"""

import json
import sys
from typing import Any

import torch
from torch import Tensor, nn

GAMES, STEPS, WIDTH = 32, 100, 64


class Attention(nn.Module):
    def __init__(self, is_causal: bool) -> None:
        super().__init__()
        self.query, self.key, self.value, self.proj = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.norm, self.is_causal = nn.LayerNorm(WIDTH), is_causal

    def forward(self, asking: Tensor, source: Tensor) -> Tensor:
        scores = self.query(asking) @ self.key(source).mT / WIDTH**0.5
        if self.is_causal:
            scores = scores + torch.full(scores.shape[1:], -torch.inf).triu(1)
        return self.norm(asking + self.proj(scores.softmax(-1) @ self.value(source)))


class FeedForward(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + self.layers(x))


def layer(inputs: int, bias: bool = True) -> list[nn.Module]:
    return [nn.Linear(inputs, WIDTH, bias), nn.GELU(), nn.LayerNorm(WIDTH)]


class Transformer(nn.Module):
    def __init__(self, inputs: int, n_actions: int) -> None:
        super().__init__()
        self.embed_obs = nn.Sequential(nn.LayerNorm(inputs), *layer(inputs))
        self.embed_token = nn.Sequential(*layer(n_actions + 1, bias=False))
        self.among_obs, self.among_tokens, self.across = Attention(False), Attention(True), Attention(True)
        self.encoder_mlp, self.decoder_mlp = FeedForward(), FeedForward()
        self.values, self.logits = (nn.Sequential(*layer(WIDTH), nn.Linear(WIDTH, n)) for n in (1, n_actions))

    def encode(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embed_obs(obs)
        x = self.encoder_mlp(self.among_obs(x, x))
        return x, self.values(x)[..., 0]

    def decode(self, encoding: Tensor, actions: Tensor, available: Tensor) -> Tensor:
        tokens = nn.functional.one_hot(nn.functional.pad(actions[:, :-1] + 1, (1, 0)), len(available[0]) + 1)
        x = self.embed_token(tokens.float())
        x = self.decoder_mlp(self.across(encoding, self.among_tokens(x, x)))
        return self.logits(x).masked_fill(available == 0, -1e10)


class Trainer:
    def __init__(self, sizes: dict[str, Any]) -> None:
        self.n, self.epochs = sizes["n_agents"], sizes["epochs"]
        self.obs = torch.rand(GAMES, self.n, sizes["obs_size"] + self.n)  # it ends with the agent's index
        self.available = torch.ones(self.n, sizes["n_actions"])
        self.network = Transformer(self.obs.shape[-1], sizes["n_actions"])
        self.optimiser = torch.optim.Adam(self.network.parameters(), 5e-4, eps=1e-5)

    @torch.no_grad()
    def play(self) -> list[Tensor]:
        """The observations, actions, log-probabilities, values and advantages, each [B, N, ...]."""
        steps = []
        for _ in range(STEPS):
            encoding, values = self.network.encode(self.obs)
            actions, log_p = torch.zeros(GAMES, self.n, dtype=torch.long), torch.zeros(GAMES, self.n)
            for agent in range(self.n):
                logits = self.network.decode(encoding, actions, self.available)[:, agent]
                policy = torch.distributions.Categorical(logits=logits, validate_args=False)
                actions[:, agent] = policy.sample()
                log_p[:, agent] = policy.log_prob(actions[:, agent])
            steps.append((self.obs, actions, log_p, values))
        played = [torch.stack(column) for column in zip(*steps, strict=True)]
        values, advantage = played[-1], torch.zeros_like(played[-1])
        for t in reversed(range(STEPS - 1)):
            advantage[t] = 0.1 + 0.99 * (values[t + 1] + 0.95 * advantage[t + 1]) - values[t]
        return [x.flatten(0, 1) for x in (*played, advantage)]

    def iterate(self) -> None:
        obs, actions, old_log_p, old_value, advantage = self.play()
        returns, advantage = old_value + advantage, (advantage - advantage.mean()) / (advantage.std() + 1e-5)
        for _ in range(self.epochs):
            encoding, value = self.network.encode(obs)
            logits = self.network.decode(encoding, actions, self.available)
            policy = torch.distributions.Categorical(logits=logits, validate_args=False)
            ratio = (policy.log_prob(actions) - old_log_p).exp()
            gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage) + 0.01 * policy.entropy()
            errors = [
                nn.functional.huber_loss(
                    x, (returns - returns.mean()) / returns.std(), reduction="none", delta=10
                )
                for x in (value, old_value + (value - old_value).clamp(-0.2, 0.2))
            ]
            self.optimiser.zero_grad()
            (torch.max(*errors) - gain).mean().backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 10)
            self.optimiser.step()


if __name__ == "__main__":
    torch.set_num_threads(1)
    setup = json.loads(sys.argv[1])
    trainer = Trainer(setup)
    trainer.iterate()
    print("done", flush=True)
    for _ in sys.stdin:
        for _ in range(setup["iterations"]):
            trainer.iterate()
        print("done", flush=True)
