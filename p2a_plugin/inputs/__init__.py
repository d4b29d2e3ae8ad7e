"""What a network can be told of an utterance: one module for each kind of input."""

from p2a_plugin.inputs.base import Input
from p2a_plugin.inputs.condition import Condition
from p2a_plugin.inputs.corpus_lsf import CorpusLSF
from p2a_plugin.inputs.phones import Phones
from p2a_plugin.inputs.speaker import SpeakerLabel
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.inputs.units import Units

# A network takes its inputs' columns side by side, in this order. New kinds go last.
INPUTS: list[type[Input]] = [Phones, Units, Speech, CorpusLSF, Condition, SpeakerLabel]
