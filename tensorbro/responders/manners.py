"""Handcrafted rules for what the network hears and says."""

from collections.abc import Sequence

from tensorbro.text.tokenizer import Tokenizer

_MARKS = ".,!?;:'\"-*()"
# Words that a good sentence may well use twice.
_SMALL_WORDS = {
    "a", "an", "the", "i", "you", "he", "she", "it", "we", "they", "me", "my", "your", "to", "of",
    "in", "and", "but", "not", "is", "do", "don't", "i'm", "it's",
}  # fmt: skip


def gist(words: Sequence[str]) -> tuple[str, ...]:
    """The words without punctuation, so that `Hi!` and `hi.` count as the same."""
    return tuple(word for word in words if word.strip(_MARKS))


def is_sayable(words: Sequence[str], heard: Sequence[str], tokenizer: Tokenizer) -> bool:
    """It says something, does not stutter, and has not pieced together a word of its own."""
    said = gist(words)
    stutters = any(said[i] == said[i + 1] == said[i + 2] for i in range(len(said) - 2))
    real = all(tokenizer.is_word(word) or word in heard for word in words)
    return bool(said) and real and not stutters


def awkwardness(words: Sequence[str], heard: Sequence[str], last_reply: Sequence[str] = ()) -> int:
    """Counts the habits that give a small network away. Reranking avoids them where it can."""
    said = gist(words)
    big = [word for word in said if word not in _SMALL_WORDS]
    echoed = [word for word in big if word in heard]
    titles = [i for i, word in enumerate(words) if word in ("mr.", "mrs.", "ms.", "dr.")]
    return sum(
        [
            len(big) > len(set(big)),  # "I am a living living."
            len(echoed) == len(big) > 0,  # "What's your name?" "My name."
            any(word in last_reply and word not in heard for word in big),  # stuck on a word
            words[0] != said[0] or words[-1] in ("--", ",", "'"),  # a fragment of a script
            words.count('"') % 2 == 1,
            any(not gist(words[i + 1 : i + 2]) for i in titles),  # "Bye, Mr.."
        ]
    )
