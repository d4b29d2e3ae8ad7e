import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.pipeline.options import get_parser, parse
from p2a_plugin.pipeline.recipe import Recipe


def recipe(*options):
    return Recipe.from_args(parse(get_parser("p2a"), options))


def test_the_tag_follows_the_config_and_its_overrides():
    assert recipe().tag == "train"
    assert (
        recipe("--train_config", "train_tmdn", "--train_args", "--seed 1").tag
        == "train_tmdn_seed_1"
    )
    assert recipe("--train_args", "--max_minutes 5 --seed 1").tag == "train_seed_1"


def test_default_epochs_yield_to_anything_that_the_user_names():
    brief = "--corpus", "demo"
    assert recipe(*brief, "--train_config", "conf/tuning/train_tmdn.yaml").train_args == ()
    assert recipe(*brief, "--train_args", "--max_epoch 9").train_args[1::2] == ("50", "9")


@pytest.mark.parametrize("config", [(), ("--train_config", "conf/train.yaml")])
def test_a_tag_alone_keeps_its_limit_on_epochs_or_the_lack_of_one(tmp_path, config):
    tagged = "--corpus", "demo", "--expdir", str(tmp_path), "--tag", "a"
    (first := recipe(*tagged, *config)).remember_config(tmp_path / "a")
    assert recipe(*tagged).train_args == first.train_args
    assert recipe(*tagged, "--train_config", "train_fused").train_args == ()


@pytest.mark.parametrize("options", [("--tag", ".."), ("--tag", "a/b"), ("--dumpdir", "data")])
def test_folders_that_would_overwrite_others_are_refused(options):
    with pytest.raises(UserError, match="folder"):
        recipe(*options)
