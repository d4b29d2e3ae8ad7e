"""Figures from the papers. None of them was measured here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    system: str
    rmse_mm: float
    # By channel, or by coil where the paper gives no more, as text.
    channels_mm: dict[str, str]
    caveat: str


def _by_channel(**coils: str) -> dict[str, str]:
    pairs = ((coil, zip("xy", text.split(), strict=True)) for coil, text in coils.items())
    return {f"{coil}_{axis}": mm for coil, pair in pairs for axis, mm in pair}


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
    channels_mm=_by_channel(
        tongue_dorsum="1.22 1.57",
        tongue_body="1.34 1.24",
        tongue_tip="1.36 1.27",
        jaw="0.57 0.74",
        upper_lip="0.32 0.46",
        lower_lip="0.64 1.11",
    ),
    caveat=(
        "The published 0.99 mm (Richmond, 2009) is on mngu0's normalised packages, and takes each "
        "channel's best number of mixtures from its table of results; here the validation set "
        "chooses. We do not know whether it pools frames, so compare it with both of our RMSEs."
    ),
)

_MOCHA_TMDN = Published(
    system="published: TMDN from audio, fsew0, 12 channels",
    rmse_mm=1.54,
    channels_mm=_by_channel(
        tongue_dorsum="1.81 1.85",
        tongue_body="1.96 1.73",
        tongue_tip="2.09 1.94",
        jaw="0.80 1.03",
        upper_lip="0.90 1.03",
        lower_lip="1.10 2.20",
        velum="0.35 0.36",
    ),
    caveat=(
        "The published 1.54 mm (Richmond, 2009) is a TMDN's, from the audio of fsew0, over the 12 "
        "channels without the velum. It takes each channel's best number of mixtures from the "
        "paper's table of results. Our split may differ from the paper's."
    ),
)


def published_for(corpus: str | None, model: str, inputs: str) -> Published | None:
    if corpus == "mngu0":
        return {("brnn", "phones"): _MNGU0_BRNN, ("tmdn", "speech"): _MNGU0_TMDN}.get(
            (model, inputs)
        )
    return _MOCHA_TMDN if corpus == "mocha_timit" else None
