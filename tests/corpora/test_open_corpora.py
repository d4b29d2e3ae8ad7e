"""Look-alikes of corpora that are out of reach. Every download is from loopback."""

import hashlib
import io
import os
import shutil
import zipfile

import numpy as np
import pytest
import soundfile

from benchmarks import open_english_lookalike as lookalike
from p2a_plugin.bin import cli, p2a_stage
from p2a_plugin.core import remote_zip
from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora import pb2007, spire_ema
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.formats.audio import read_audio
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.palates import read_palates
from p2a_plugin.formats.pickled_arrays import parse_pickled_arrays
from p2a_plugin.formats.trans import read_trans
from tests.mirror import serving
from tests.writers import write_csv, write_textgrid

COILS = "tongue_dorsum", "tongue_body", "tongue_tip", "jaw", "upper_lip", "lower_lip"
CHANNELS = [f"{coil}_{axis}" for coil in COILS for axis in "xy"]
SENTENCES = 15


@pytest.fixture
def run(tmp_path):
    """Run stages, and return the data folders by name. No download can leave loopback."""

    def stages(*words, names=("prepare",)):
        cli.log_to_terminal()
        with serving("", {}) as empty:
            usual = (
                "--url",
                empty.url,
                "--train_config",
                "train",
                "--nj",
                1,
                "--recipe_dir",
                tmp_path,
            )
            p2a_stage.main([*names, *map(str, (*usual, *words))])
        return {
            scp.parent.name: DataFolder.read(scp.parent) for scp in tmp_path.glob("data/*/ema.scp")
        }

    return stages


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    root = tmp_path_factory.mktemp("copies")
    lookalike.write_spire(root / "spire", [1, 2], SENTENCES)
    lookalike.write_usc(root / "usc", ["F1", "M1", "M3"], SENTENCES)
    return root


def find(sets, name):
    """Return an utterance with the usual channels, and its audio."""
    for data in sets.values():
        for utterance in data.select(CHANNELS).utterances:
            if utterance.name == name:
                return utterance, data.audio().get(name)
    raise KeyError(name)


def assert_is(sets, name, speech, audio_error=None):
    utterance, audio = find(sets, name)
    np.testing.assert_allclose(utterance.ema[: 2 * len(speech.mm) : 2], speech.mm, atol=0.01)
    frames = [2 * count for count in speech.durations[:-1]]
    assert list(utterance.labels.durations[: len(frames)]) == frames
    if audio_error:
        np.testing.assert_allclose(
            read_audio(audio)[99:-99], speech.audio[99:-99], atol=audio_error
        )


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def test_spire_is_downloaded_checked_and_read_from_its_zip(run, copies, tmp_path, monkeypatch):
    files = {name: (copies / "spire" / name).read_bytes() for name in spire_ema.SHA256}
    with serving("spire_ema", files) as site:
        options = *site.options, "--corpus_dir", tmp_path / "got"
        with pytest.raises(UserError, match="processed.zip: its SHA-256 is"):
            run(*options)
        assert not list((tmp_path / "got").iterdir())
        for name, content in files.items():
            monkeypatch.setitem(spire_ema.SHA256, name, hashlib.sha256(content).hexdigest())
        sets = run(*options)
    assert_is(sets, "spk2_S7Nu0004", lookalike.reading(2, 3), audio_error=1e-4)
    assert not list(tmp_path.rglob("*.pt"))


def loose_spire(root, change):
    for sentence in range(8):
        values = lookalike.spire_values(speech := lookalike.reading(1, sentence))
        change(values, sentence)
        (stem := root / f"spk1/s{sentence:04d}").parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".pt").write_bytes(lookalike.pt_bytes(values))
        soundfile.write(stem.with_suffix(".wav"), np.pad(speech.audio, 6400), 16000)
    return "--corpus", "spire_ema", "--corpus_dir", root


def test_spires_unit_and_axes_are_judged_and_a_bad_file_is_skipped(run, tmp_path, capsys):
    def change(values, sentence):
        values["ema_trimmed"] *= -0.1
        values["durations"][0] += sentence == 5

    sets = run(*loose_spire(tmp_path / "copy", change))
    assert_is(sets, "spk1_s0002", lookalike.reading(1, 2))
    assert "Skipped 1 of spk1's 8 recordings" in capsys.readouterr().err


CONTRADICTIONS = {
    "do not show the tongue behind": lambda mm: mm - mm.mean(0),
    "The unit is in doubt": lambda mm: mm * 2.5,
    "8 of spk1's 8 recordings are unusable": lambda mm: mm[:, :12],
}


@pytest.mark.parametrize("message", CONTRADICTIONS)
def test_spire_stops_where_its_files_contradict_the_description(run, tmp_path, message):
    def change(values, _):
        values["ema_trimmed"] = CONTRADICTIONS[message](values["ema_trimmed"])

    with pytest.raises(UserError, match=message):
        run(*loose_spire(tmp_path / "copy", change))


def test_a_pickle_runs_no_code(tmp_path):
    class Folder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(UserError, match="a.pt: .*mkdir, which is never loaded"):
        parse_pickled_arrays(lookalike.pt_bytes({"ema_trimmed": Folder()}), "a.pt")
    assert not (tmp_path / "ran").exists()


def test_usc_timits_members_come_by_range_out_of_a_zip64(run, copies, tmp_path, monkeypatch):
    monkeypatch.setattr(remote_zip, "_RANGE_BYTES", 2**18)
    with zipfile.ZipFile(copies / "usc/USC-TIMIT.zip") as archive, monkeypatch.context() as patched:
        ema = {name: archive.read(name) for name in archive.namelist() if "_f1_" in name}
        patched.setattr(zipfile, "ZIP64_LIMIT", 1000)
        content = zipped({"MRI/a.avi": bytes(10**7), **ema, "MRI/b.avi": bytes(10**7)})
    assert b"PK\x06\x06" in content[-200:]
    place = content.index(list(ema.values())[-2]) + 500
    damaged = content[:place] + b"damage" + content[place + 6 :]
    with serving("usc_timit", {"USC-TIMIT.zip": damaged}) as site:
        options = *site.options, "--corpus_dir", tmp_path / "got"
        with pytest.raises(UserError, match="(?s)CRC-32.*Run again"):
            run(*options)
        site.files["USC-TIMIT.zip"], site.sent = content, 0
        sets = run(*options)
    assert site.sent < sum(map(len, ema.values())) / 3
    assert_is(sets, "F1_007", lookalike.reading(100, SENTENCES - 7))
    heard, said = read_audio(find(sets, "F1_007")[1]), lookalike.reading(100, SENTENCES - 7).audio
    assert abs(len(heard) - len(said)) < 3 and np.corrcoef(heard[:9999], said[:9999])[0, 1] > 0.9


def test_a_trans_file_has_commas_in_its_text_and_rows_without_time(tmp_path):
    rows = "0,1,sil,,,\r\n\r\n1,1.5,y,yes,YES, NO,6\n1.5,1.5,eh,yes,YES, NO,6\n2,1.9,s,so,SO,7\n"
    (path := tmp_path / "a.trans").write_text(rows)
    ((number, (phone,)),) = read_trans(path).items()
    assert (number, phone.start, phone.end, phone.phone) == (6, 1, 1.5, "y")


def sentence_of(name):
    """Return the look-alike's own numbers of the sentences that an id reads."""
    if name.startswith("spk"):
        return {int(name[-4:]) - 1}
    numbers = list(map(int, name.split("_")[1:]))
    return {SENTENCES - number for number in range(numbers[0], numbers[-1] + 1)}


def test_open_english_is_split_by_speaker_and_by_text(run, copies, tmp_path, monkeypatch):
    shutil.copytree(copies, tmp_path / "own")
    monkeypatch.setenv("SPIRE_EMA", str(tmp_path / "own/spire"))
    monkeypatch.setenv("USC_TIMIT", str(tmp_path / "own/usc"))
    sets = run("--corpus", "open_english")
    who = {name: {u.speaker for u in data.utterances} for name, data in sets.items()}
    assert who["train"] == who["valid"] == who["test_seen"] == {"spk1", "F1", "M3"}
    assert who["test"] == who["calibration"] == {"spk2", "M1"}
    said = {
        name: set().union(*(sentence_of(u.name) for u in data.utterances))
        for name, data in sets.items()
    }
    assert sorted([*said["train"], *said["valid"], *said["test"]]) == list(range(SENTENCES))
    assert said["test"] == said["test_seen"] and said["test"].isdisjoint(said["calibration"])
    assert [name[:2] for name in sets["train"].unlabelled] == ["M3"]
    origin = Origin.read(sets["train"].path)
    assert [(credit.name, credit.licence) for credit in origin.credits] == [
        ("SPIRE-EMA", "CC BY 4.0"),
        ("USC-TIMIT", "CC BY 4.0"),
    ]
    assert origin.test_speakers == "spk2 M1" and not origin.corpus_has_changed()
    os.utime(tmp_path / "own/usc/USC-TIMIT.zip", (1, 1))
    assert origin.corpus_has_changed()


def write_folder(folder, speaker, respell=str):
    folder.mkdir()
    for sentence in range(10):
        speech = lookalike.reading(speaker, sentence)
        edges = (np.cumsum([0, *speech.durations]) / 100).tolist()
        intervals = list(zip(edges, edges[1:], map(respell, speech.phones), strict=False))
        # Each speaker has the sentences in another order.
        stem = folder / f"u{(sentence + speaker) % 10}"
        write_csv(stem.with_suffix(".csv"), np.arange(len(speech.mm)) / 100, speech.mm, CHANNELS)
        write_textgrid(stem.with_suffix(".TextGrid"), intervals)


def test_a_config_joins_folders_of_other_alphabets_and_accents(run, tmp_path):
    ipa = {"sh": "ʃ", "zh": "ʒ", "th": "θ", "dh": "ð", "ng": "ŋ", "ch": "tʃ", "jh": "dʒ", "hh": "h"}
    ipa |= {"y": "j"}
    write_folder(tmp_path / "anna", 1, str.upper)
    write_folder(
        tmp_path / "bob", 2, lambda phone: "ɐ" if phone[0] in "aeiou" else ipa.get(phone, phone)
    )
    corpora = "corpora: [{corpus_dir: anna, exclude: [u1]}, {corpus: folder, corpus_dir: bob}]"
    (config := tmp_path / "both.yaml").write_text(corpora)
    sets = run("--train_config", config, "--test_speakers", "bob", names=("prepare", "check"))
    (tested,), (seen,) = sets["test"].utterances, sets["test_seen"].utterances
    assert (tested.name[:5], seen.name[:6]) == ("bob_u", "anna_u")
    assert (int(tested.name[-1]) - int(seen.name[-1])) % 10 == 1
    assert sum(len(data.utterances) for data in sets.values()) == 19
    phones = {phone for utterance in sets["train"].utterances for phone in utterance.labels.phones}
    assert sets["train"].phone_set == "ipa" and {"ɪ", "ɹ", "s"} <= phones
    assert "anna + bob" in (tmp_path / "exp/corpus_check.html").read_text("utf-8")


@pytest.mark.parametrize("value", ["demo", "[timit]", "[folder]", "[{dir: a}]", "[demo, demo]"])
def test_a_slip_in_a_list_of_corpora_is_named(run, tmp_path, value):
    (config := tmp_path / "list.yaml").write_text(f"corpora: {value}")
    with pytest.raises(UserError, match="`corpora`"):
        run("--train_config", config)


@pytest.mark.parametrize(("lips", "up"), [((10, 8), -1), ((8, 10), 1)])
def test_pb2007s_lips_and_vertical_axis_are_judged(run, tmp_path, monkeypatch, lips, up):
    files = {"__MACOSX/PB2007/_seq/item_0000.seq": "junk"}
    for item in range(6):
        speech, columns = lookalike.reading(1, item), np.array([6, 4, 2, 0, *lips])
        cm = np.hstack([speech.mm[:, columns], up * speech.mm[:, columns + 1]]) / 10
        rows = ("# " + " ".join(map(str, row)) for row in cm)
        header = "12 " + " ".join(f"PAR{number:02d}" for number in range(1, 13))
        files[f"PB2007/_seq/item_{item:04d}.seq"] = "\n".join([header, *rows])
        labels = f"0 1000000 __\n1000000 9000000 s^\n9000000 20000000 {'ptkbdm'[item]}\n"
        files[f"PB2007/_lab/item_{item:04d}.lab"] = labels
    monkeypatch.setattr(pb2007, "SHA256", hashlib.sha256(content := zipped(files)).hexdigest())
    with serving("pb2007", {"PB2007.zip": content}) as site:
        utterance, _ = find(run(*site.options, "--corpus_dir", tmp_path / "got"), "item_0005")
    np.testing.assert_allclose(utterance.ema[::2], speech.mm, atol=0.01)
    assert utterance.labels.phones[:3] == ("sil", "ʃ", "m")


def test_microbeam_pellets_and_the_palate_come_in_our_axes(run, tmp_path):
    (folder := tmp_path / "xrmb/JW11").mkdir(parents=True)
    for task in range(1, 6):
        mm = lookalike.reading(1, task).mm
        pellets = mm.reshape(-1, 6, 2)[:, [4, 5, 2, 1, 1, 0, 3, 3]] * [-1000, 1000]
        pellets[:, 3] = (pellets[:, 2] + pellets[:, 4]) / 2
        pellets[50:60, 2] = pellets[:, 7] = 1_000_000
        rows = np.column_stack([np.arange(len(mm)) * 6866, pellets.reshape(-1, 16)])
        np.savetxt(folder / f"tp00{task}.txy", rows, "%d", "\t", "\r\n")
    (folder / "PAL.DAT").write_text("-50000 15000\n-20000 18500\n-4000 8000\n")
    sets = run("--corpus", "xrmb", "--corpus_dir", folder.parent)
    ema = find(sets, "JW11_tp005")[0].ema
    # Sample 150 lies at 1.0299 s, and sample 55 at 0.378 s.
    np.testing.assert_allclose(ema[206], mm[150], atol=0.05)
    assert np.isnan(ema[76]).tolist() == [name.startswith("tongue_tip") for name in CHANNELS]
    assert read_palates(sets["test"].path)["JW11"].tolist() == [[4, 8], [20, 18.5], [50, 15]]
