"""Figures from the papers. None of them was measured here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    system: str
    rmse_mm: float
    # By channel, or by coil where the paper gives no more, as text.
    channels_mm: dict[str, str]
    caveat: str


_MNGU0_BRNN = Published(
    system="published: 2 x 224 GRU, best of 640 runs",
    rmse_mm=0.868,
    channels_mm={"upper_lip": "about 0.4", "lower_lip": "about 0.6", "jaw": "about 0.6"}
    | dict.fromkeys(("tongue_tip", "tongue_body", "tongue_dorsum"), "about 1.2"),
    caveat=(
        "The published 0.868 mm (Biasutto-Lervat and Ouni, 2018) is the best of 640 runs, "
        "not a typical run; the rough figures by coil are for its 2 x 128 networks. "
        "The paper counts 1188/60/64 utterances (train/valid/test) and does not list them. "
        "This recipe uses the corpus's own lists, which hold 1137/63/63."
    ),
)
_MNGU0_TMDN = Published(
    system="published: TMDN, best mixtures for each channel",
    rmse_mm=0.99,
    channels_mm={
        f"{coil}_{axis}": mm
        for coil, pair in {
            "tongue_dorsum": ("1.22", "1.57"),
            "tongue_body": ("1.34", "1.24"),
            "tongue_tip": ("1.36", "1.27"),
            "jaw": ("0.57", "0.74"),
            "upper_lip": ("0.32", "0.46"),
            "lower_lip": ("0.64", "1.11"),
        }.items()
        for axis, mm in zip("xy", pair, strict=True)
    },
    caveat=(
        "The published 0.99 mm (Richmond, 2009) is on mngu0's normalised packages, and takes each "
        "channel's best number of mixtures from its table of results; here the validation set "
        "chooses. We do not know whether it pools frames, so compare it with both of our RMSEs."
    ),
)

# By corpus, model and input.
PUBLISHED = {
    ("mngu0", "brnn", "phones"): _MNGU0_BRNN,
    ("mngu0", "tmdn", "speech"): _MNGU0_TMDN,
    ("mngu0_norm", "tmdn", "speech"): _MNGU0_TMDN,
}
