"""Cutting text into the pieces that no token ever crosses, and encoding the very long ones."""

import heapq

import regex

# Hugging Face's tokenizer knows Unicode 16, while the regex package follows each new release.
# These letters and digits came in 17 and 18; to get the same ids we treat them as symbols.
NEWER_CHARACTERS = (
    r"\u0558\u058b\u058c\u088f\u0c5c\u0cdc\u208f\u209d-\u209f\ua7ce\ua7cf\ua7d2\ua7d4\ua7dd"
    r"\ua7e2\ua7f1\uab6c\uab6d\U000107bb-\U000107bf\U00010940-\U00010959\U00010ec5-\U00010ec7"
    r"\U00010ed9-\U00010eee\U00011b0a\U00011db0-\U00011df1\U0001246f\U00012475-\U0001247f"
    r"\U00012550-\U00012686\U00016ea0-\U00016ed3\U00016ff2-\U00016ff6\U000187f8-\U000187ff"
    r"\U00018cd6-\U00018cda\U00018d09-\U000191d2\U0001b123-\U0001b128\U0001b168\U0001d6a6"
    r"\U0001df1f-\U0001df24\U0001df2b-\U0001dfff\U0001e6c0-\U0001e6ff\U0002b73a-\U0002b73f"
    r"\U0002b81e\U0002cea2-\U0002cead\U000323b0-\U00033479\U0003d000-\U0003fc3f"
)
LETTER = rf"[\p{{L}}--[{NEWER_CHARACTERS}]]"
DIGIT = rf"[\p{{N}}--[{NEWER_CHARACTERS}]]"
NEWER_MARKS = (
    r"\u05c8\u05c9\u0b53\u0b54\u1acf-\u1af0\U00010ecb-\U00010ecf\U00010ef0-\U00010efb"
    r"\U00011b60-\U00011b67\U00011df0\U0001d127\U0001d128\U0001d250-\U0001d252\U0001d25b\U0001d25c"
    r"\U0001d25f\U0001d280\U0001d281\U0001e6e3\U0001e6e6\U0001e6ee\U0001e6ef\U0001e6f5"
)
# Accents and vowel signs, and the two invisible joiners with which Persian and Sinhala spell.
MARK = rf"[[\p{{M}}\u200c\u200d]--[{NEWER_MARKS}]]"


def word_pattern(letter: str, digit: str, mark: str | None) -> str:
    """GPT-2's pattern, which cuts a word at every mark unless `mark` is given."""
    letters = f"{letter}[{letter}{mark}]*" if mark else f"{letter}+"
    return (
        r"'(?:s|t|re|ve|m|ll|d)"  # the ending of an English contraction
        rf"| ?{letters}"  # a run of letters takes the space before it,
        rf"| ?{digit}+"  # as does a run of digits,
        rf"| ?[^\s{letter}{digit}]+"  # or of anything else that is visible
        r"|\s+(?!\S)"  # white space, less the last one if a word follows
        r"|\s+"
    )


# VERSION1 is the syntax in which sets nest and "--" subtracts.
WORD = regex.compile(word_pattern(LETTER, DIGIT, None), regex.VERSION1)
MARKED_WORD = regex.compile(word_pattern(LETTER, DIGIT, MARK), regex.VERSION1)
MARKED_LETTER = regex.compile(f"{MARK}(?<={LETTER}.)", regex.VERSION1)


def has_marks(text: str) -> bool:
    """Whether a mark follows a letter. If none does, the two patterns cut the text alike."""
    return not text.isascii() and MARKED_LETTER.search(text) is not None


def split_words(text: str, marks: bool = False) -> list[bytes]:
    """GPT-2's words, each as UTF-8, or with `marks` those that keep their marks.

    Joined, they are the text again.
    """
    try:
        return [word.encode("utf-8") for word in (MARKED_WORD if marks else WORD).findall(text)]
    except UnicodeEncodeError as error:
        code = ord(error.object[error.start])
        raise ValueError(
            f"the text holds a lone surrogate, U+{code:04X}, which is not a character and has no "
            "UTF-8 form; check how the text was read"
        ) from None


def split_documents(text: str) -> list[str]:
    """llm.c's documents for Tiny Shakespeare: each ends after a blank line."""
    *whole, last = text.split("\n\n")
    return [document + "\n\n" for document in whole] + [last]


def encode_long_word(word: bytes, ids: dict[bytes, int]) -> list[int]:
    """What `encode_word` returns, in n log n steps instead of n**2: a heap holds the joins.

    It is for words so long that a search for every join would take minutes.
    """
    n = len(word)
    end_of = {i: i + 1 for i in range(n)}  # each part is word[start:end]
    start_of = {i + 1: i for i in range(n)}
    joins: list[tuple[int, int, int, int]] = []

    def offer_join(middle: int) -> None:
        if 0 < middle < n:
            start, end = start_of[middle], end_of[middle]
            if word[start:end] in ids:
                heapq.heappush(joins, (ids[word[start:end]], start, middle, end))

    for middle in range(1, n):
        offer_join(middle)
    while joins:
        _, start, middle, end = heapq.heappop(joins)
        if end_of.get(start) == middle and end_of.get(middle) == end:  # both parts still exist
            del end_of[middle], start_of[middle]
            end_of[start], start_of[end] = end, start
            offer_join(start)
            offer_join(end)
    return [ids[word[start:end]] for start, end in sorted(end_of.items())]
