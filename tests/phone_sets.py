"""The phones of English corpora and aligners, and of WebMAUS's German."""

_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split()
_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW".split()
_SAMPA = "p b t d k g tS dZ f v T D s z S Z h m n N l w j I { V U @ eI aI OI aU".split()
SETS = {
    "arpabet": _CONSONANTS + [vowel + stress for vowel in _VOWELS for stress in "012"],
    "demo": [*_CONSONANTS, *_VOWELS, "AX"],
    "combilex": "l! m! n! aI aU b d dZ f g h i j k l m n p s t tS u v w z a D N A Q OI O o^ @ @U E "
    "E@ eI @@ I I@ lw r S U U@ V Z T".split(),
    "mocha": "@ @@ a aa ai b ch d dh e ei eir f g h i i@ ii iy jh k l m n ng o oi oo ou ow p r s "
    "sh t th u uh uu v w y z zh".split(),
    "timit": "b d g p t k dx q bcl dcl gcl pcl tcl kcl jh ch s sh z zh f th v dh m n ng em en eng "
    "nx l r w y hh hv el iy ih eh ey ae aa aw ay ah ao oy ow uh uw ux er ax ix axr ax-h".split(),
    "sampa_gb": _SAMPA + "r i: u: A: O: 3: e Q @U I@ e@ U@".split(),
    "sampa_us": _SAMPA + "R i: u: A: O: 3` E Q @U 4 h\\ l= n=".split(),
    "sampa_de": "? p b t d k g f v s z S Z C x h m n N l r j pf ts tS a a: e: E E: i: I o: O u: U "
    "y: Y 2: 9 @ 6 aI aU OY a:6 E6 i:6 O6".split(),
}
AMERICAN_XSAMPA = _SAMPA + "r\\ i u A O 3` @` E oU".split()
