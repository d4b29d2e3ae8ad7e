"""history.json and the terminal's line for each epoch, from ESPnet's reporter."""

from espnet2.train.reporter import Reporter
from tqdm import tqdm

# Our name, then ESPnet's phase and name. Each trainer reports some of them.
_FIGURES = {
    "train_loss": ("train", "loss"),
    "valid_loss": ("valid", "loss"),
    "valid_rmse_mm": ("valid", "rmse_mm"),
    "rate": ("train", "optim0_lr0"),
    "updates": ("train", "updates"),
    "active_networks": ("train", "active"),
    "least_seconds_left": ("train", "least_left"),
    "most_seconds_left": ("train", "most_left"),
}
_PHRASES = {
    "epoch": "epoch {:3d}",
    "updates": "update {:4.0f}",
    "train_loss": "train loss {:.5f}",
    "valid_loss": "valid loss {:.5f}",
    "valid_rmse_mm": "{:.3f} mm",
    "rate": "learning rate {:.2g}",
    "active_networks": "{:.0f} active",
    "seconds": "{:.1f} s",
}


def history(reporter: Reporter) -> list[dict[str, float]]:
    return [
        {"epoch": epoch, "seconds": sum(phase["time"].total_seconds() for phase in phases.values())}
        | {name: phases[part][key] for name, (part, key) in _FIGURES.items() if key in phases[part]}
        for epoch, phases in reporter.stats.items()
    ]


def describe(record: dict[str, float]) -> str:
    parts = [phrase.format(record[key]) for key, phrase in _PHRASES.items() if key in record]
    if record.get("most_seconds_left"):
        least = tqdm.format_interval(record["least_seconds_left"])
        most = tqdm.format_interval(record["most_seconds_left"])
        parts.append(f"{least} to {most} left")
    return "  ".join(parts)
