"""One process of the PyTorch peer for `preset=yu`: the recurrent MAPPO of Yu et al. (2022), on one core.

The original is not a package, so this is written from its description. It keeps its schedule: 8 games play
400 steps each, and the chunks of 10 steps are shuffled in each epoch. It is the quicker of the two where they
differ, since it gathers chunks with one index and not one at a time. The environment is free: every step
shows the same arrays. Shapes: T steps of G games with N agents, and C chunks.
"""

import json
import random
import sys
from typing import Any

import torch
from torch import Tensor, nn

GAMES, STEPS, CHUNK, WIDTH = 8, 400, 10, 64


class Network(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        layers = [(nn.Linear(size, WIDTH), nn.ReLU(), nn.LayerNorm(WIDTH)) for size in (inputs, WIDTH)]
        self.base = nn.Sequential(nn.LayerNorm(inputs), *layers[0], *layers[1])
        self.gru = nn.GRU(WIDTH, WIDTH)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, outputs))
        self.optimiser = torch.optim.Adam(self.parameters(), 5e-4, eps=1e-5)

    def forward(self, inputs: Tensor, hidden: Tensor, goes_on: Tensor) -> tuple[Tensor, Tensor]:
        """`inputs` is [steps, rows, features]. The state is cleared wherever an episode begins."""
        states = []
        for x, kept in zip(self.base(inputs), goes_on, strict=True):
            hidden = self.gru(x[None], (hidden * kept)[None])[1][0]
            states.append(hidden)
        return self.head(torch.stack(states)), hidden

    def descend(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 10)
        self.optimiser.step()


class Trainer:
    def __init__(self, sizes: dict[str, Any]) -> None:
        self.n, self.lengths, self.epochs = sizes["n_agents"], sizes["lengths"], sizes["epochs"]
        rows, obs_size = GAMES * self.n, sizes["obs_size"] + self.n  # each input ends with the agent's index
        state_size = sizes["state_size"] // self.n + self.n
        self.actor, self.critic = Network(obs_size, sizes["n_actions"]), Network(state_size, 1)
        self.view = {
            "obs": torch.rand(rows, obs_size),
            "state": torch.rand(rows, state_size),
            "available": torch.ones(rows, sizes["n_actions"]),
            "alive": torch.ones(rows, 1),
        }
        self.moments = torch.zeros(3)

    def policy(self, now: dict[str, Tensor], hidden: Tensor) -> tuple[Any, Tensor]:
        logits, hidden = self.actor(now["obs"], hidden, now["goes_on"])
        return torch.distributions.Categorical(
            logits=logits.masked_fill(now["available"] == 0, -1e10)
        ), hidden

    def scale(self) -> tuple[Tensor, Tensor]:
        mean, mean_square = self.moments[:2] / self.moments[2].clamp(1e-5)
        return mean, (mean_square - mean**2).clamp(0.01).sqrt()

    @torch.no_grad()
    def play(self) -> dict[str, Tensor]:
        """Every array is [T, G · N, ...]."""
        left, steps = torch.zeros(GAMES), []
        actor_state = critic_state = torch.zeros(GAMES * self.n, WIDTH)
        for _ in range(STEPS):
            now = self.view | {"goes_on": (left > 0).float().repeat_interleave(self.n)[:, None]}
            left = torch.where(left > 0, left, random.choice(self.lengths)) - 1
            step = now | {"actor_state": actor_state, "critic_state": critic_state}
            now = {name: x[None] for name, x in now.items()}
            policy, actor_state = self.policy(now, actor_state)
            value, critic_state = self.critic(now["state"], critic_state, now["goes_on"])
            action = policy.sample()
            steps.append(step | {"action": action[0], "log_p": policy.log_prob(action)[0], "value": value[0]})
        batch = {name: torch.stack([step[name] for step in steps]) for name in steps[0]}

        mean, spread = self.scale()
        values, advantage = batch["value"] * spread + mean, torch.zeros_like(batch["value"])
        for t in reversed(range(STEPS - 1)):
            ahead = batch["goes_on"][t + 1] * (values[t + 1] + 0.95 * advantage[t + 1])
            advantage[t] = 0.1 + 0.99 * ahead - values[t]
        standardised = (advantage - advantage.mean()) / (advantage.std() + 1e-5)
        return batch | {"returns": advantage + values, "advantage": standardised}

    def iterate(self) -> None:
        chunks = {  # [CHUNK, C, ...]
            name: x.unflatten(0, (-1, CHUNK)).transpose(0, 1).flatten(1, 2) for name, x in self.play().items()
        }
        chunks |= {name: chunks[name][:1] for name in ("actor_state", "critic_state")}
        for _ in range(self.epochs):
            order = torch.randperm(chunks["obs"].shape[1])
            self.learn({name: x[:, order] for name, x in chunks.items()})

    def learn(self, part: dict[str, Tensor]) -> None:
        policy, alive = self.policy(part, part["actor_state"][0])[0], part["alive"][..., 0]
        ratio, advantage = (policy.log_prob(part["action"]) - part["log_p"]).exp(), part["advantage"][..., 0]
        gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage) + 0.01 * policy.entropy()
        self.actor.descend(-(gain * alive).sum() / alive.sum())

        returns, old = part["returns"], part["value"]
        self.moments.lerp_(torch.tensor([returns.mean(), returns.square().mean(), 1]), 1e-5)
        mean, spread = self.scale()
        value = self.critic(part["state"], part["critic_state"][0], part["goes_on"])[0]
        losses = [
            nn.functional.huber_loss(x, (returns - mean) / spread, reduction="none", delta=10)
            for x in (value, old + (value - old).clamp(-0.2, 0.2))
        ]
        self.critic.descend(torch.max(*losses).mean())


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
