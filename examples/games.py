"""Colonel Blotto: six companies against five, on three fields, each won by the larger force."""

from itertools import product

import numpy as np

from parimutuel import Player, solve_game

ours, theirs = (
    np.array([it for it in product(range(n + 1), repeat=3) if sum(it) == n]) for n in (6, 5)
)
losses = np.sign(theirs - ours[:, None]).sum(axis=2)  # Fields lost, less fields won.

solution = solve_game(losses)
print(f"At best play we are {-solution.value:.3f} fields ahead (gap {solution.gap:.0e}).")

# An equilibrium is safe against anyone. A learner also profits from an opponent's habits.
habit = np.flatnonzero(theirs[:, 0] >= 3)
moves = np.random.default_rng(0).choice(habit, size=5000)
print("Against an opponent who always sends most to the first field:")
print(f"  equilibrium: {-(solution.row @ losses)[moves].mean():.3f} ahead")
for rule in ("regret-matching", "hedge", "exp3"):
    player, total = Player(len(ours), rule=rule, bounds=(-3, 3), random_state=0), 0
    for move in moves:
        loss = losses[player.act(), move]
        player.update(loss if rule == "exp3" else losses[:, move])
        total += loss
    print(f"  {rule}: {-total / len(moves):.3f} ahead")
