"""The phones of four English corpora."""

_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split()
_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW".split()
SETS = {
    "arpabet": _CONSONANTS + [vowel + stress for vowel in _VOWELS for stress in "012"],
    "demo": [*_CONSONANTS, *_VOWELS, "AX"],
    "combilex": "l! m! n! aI aU b d dZ f g h i j k l m n p s t tS u v w z a D N A Q OI O o^ @ @U E "
    "E@ eI @@ I I@ lw r S U U@ V Z T".split(),
    "mocha": "@ @@ a aa ai b ch d dh e ei eir f g h i i@ ii iy jh k l m n ng o oi oo ou ow p r s "
    "sh t th u uh uu v w y z zh".split(),
}
