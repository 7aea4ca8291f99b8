"""Two English stop lists. Retrieval drops both; a verdict depends on the second."""

FILLERS = frozenset(
    """
    a an the this that these those there here i me my myself we us our ours ourselves you your
    yours yourself yourselves he him his himself she her hers herself it its itself they them
    their theirs themselves what which who whom whose when where why how am is are was were be
    been being have has had having do does did doing and or as of at by for with about into
    through during to from in on so such also then own each s t
    """.split()  # noqa: SIM905
)

MEANINGFUL = frozenset(
    """
    no not nor never without against but if because until while although however than more most
    less least few all any both some other same only just very too above below over under up
    down out off before after between again further once now can could will would should may might
    """.split()  # noqa: SIM905
)

STOP_WORDS = FILLERS | MEANINGFUL
NEGATIONS = frozenset({"no", "not", "nor", "never", "without"})
