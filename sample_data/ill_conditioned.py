"""Write ill_conditioned.csv: two features on different scales that say almost the same thing."""

from pathlib import Path

import numpy as np

random = np.random.default_rng(7)
area = random.normal(1500, 400, 200)
rooms = area / 300 + random.normal(0, 0.08, 200)
price = 50 + 0.1 * area + 8 * rooms + random.normal(0, 12, 200)
rows = "".join(f"{a:.0f},{r:.3f},{p:.1f}\n" for a, r, p in zip(area, rooms, price, strict=True))
Path(__file__).with_suffix(".csv").write_text(f"area,rooms,price\n{rows}")
