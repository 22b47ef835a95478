"""Every setting, with its default and the reason for it.

Edit a value here, or change it for one command with `--set NAME=VALUE`. A constant that you add is
a setting too. The constants are the default model; PRESETS, at the end, vary it.
"""

# ---- Files, within the workspace ----

DATA_PATH = "data"
PROCESSED_PATH = "processed"
CPT_PATH = "checkpoints"
OUTPUT_FILE = "output_convo.txt"  # inside PROCESSED_PATH
MEMORY_FILE = "memory.db"  # facts and lessons, inside DATA_PATH

# ---- Data ----

DEFAULT_DATA = "cornell"  # what is trained on without --data
# Whole words learn fastest on a corpus of Cornell's size.
TOKENS = "word"  # or subword, or char
THRESHOLD = 2  # a word seen fewer times than this is unknown
MAX_VOCAB = 50_000  # past this many tokens, the rarest words are unknown too
SUBWORDS = 8000  # the most pieces that subword tokens may have
TESTSET_SIZE = 2000  # pairs of each source for test, and as many again for validation
CONTEXT_TURNS = 3  # turns that the encoder reads, the prompt included
CONTEXT_TOKENS = 40  # earlier turns fill the encoder's input up to this length
# The longest (prompt, reply) of each bucket, in tokens. Longer pairs are not trained on. Few are
# needed, as batches are also sorted by length within a bucket.
BUCKETS = [(16, 16), (40, 32), (72, 72)]
# Up to this many speakers get a voice of their own, if they have this share of a source's replies.
VOICES = 32
VOICE_SHARE = 0.005

# ---- Network ----

CELL = "gru"  # or lstm
NUM_LAYERS = 1  # the corpus runs out before one layer's capacity does
HIDDEN_SIZE = 256
BIDIRECTIONAL = False  # also read the prompt the other way, at twice the encoder's cost
ATTENTION = "dot"  # or additive
# Hand what attention found to the decoder's next step. Slow: it puts attention inside the loop.
INPUT_FEEDING = False
RESIDUAL = True  # each layer adds to its input, and the output is normalised
TIE_EMBEDDINGS = True  # one vector a word for encoder, decoder and softmax
COPY = True  # the decoder may point at a word of the conversation, such as a name

# ---- A pretrained network, in place of model.py's ----

# A folder, or a name on the Hugging Face hub with perhaps @REVISION. --preset pretrained sets it.
BASE = ""
RANK = 16  # of each adapter: a small trained change to one of the base's matrices
ADAPTED_LAYERS = 16  # the top ones; the layers below them cost training half as much
BATCH_TOKENS = 512  # in place of BATCH_SIZE
FULL_PRECISION = False  # train in float32 even on hardware that is faster in 16 bits

# ---- Training ----

BATCH_SIZE = 128  # pairs; half as many in a bucket of over 128 tokens, and so on
OPTIMIZER = "adam"  # or sgd
LR = 0.003  # or a list, with one rate for each bucket
# linear: warms up, holds, then falls to zero as the budget ends.
# stepped: shrinks by LR_DECAY at each validation, down to MIN_LR. constant: stays at LR.
LR_SCHEDULE = "linear"
LR_DECAY = 0.9
MIN_LR = 0.0001
MAX_GRAD_NORM = 5.0
CLIP_BY = "norm"  # value: each element, to ±MAX_GRAD_NORM
NUM_SAMPLES = 1024  # of the sampled softmax; 0, or a smaller vocabulary, means the full one
DROPOUT = 0.1
WORD_DROPOUT = 0.0  # this share of prompt tokens is trained on as unknown
WEIGHT_DECAY = 0.3  # with dropout, what keeps later epochs from learning by heart
# The weights that are validated and kept are an average over about this share of the steps so
# far, so a run that is stopped before its rate has fallen is still good. 0 turns that off.
AVERAGE = 0.1
# This share of pairs is trained without its prompt. It teaches the network how likely a reply is
# on its own, which reranking needs.
BLANK_PROMPTS = 0.05
VOICE_DROPOUT = 0.1  # of replies, trained without their voice: for chat with no persona
SPEAKER = ""  # train only on this voice's replies; --persona sets it
CPU_REPLICAS = 1  # logical devices that --distribute makes of a machine with no GPU
FEED_PREVIOUS = False  # train on the decoder's own guesses, not the true previous tokens
# Without --epochs or --minutes, training ends at whichever of these two comes first.
EPOCHS = 10
MINUTES = 25
PATIENCE = 4  # validations without a gain before stopping early; 0 never stops
KEEP = "best"  # or last: which validation's weights chat uses
# --data feedback trains in short rounds, at a share of LR. A round has each lesson, and at least
# this many pairs drawn from the run's own corpora, so that the network does not forget them.
LESSON_ROUNDS = 60
LESSON_RATE = 0.2
REPLAYED_PAIRS = 500

# ---- Replies ----

DECODE = "rerank"  # or greedy, beam or sample
NO_REPEAT = 4  # no run of this many words comes twice in a reply; 0 allows any
BEAM_SIZE = 5
LENGTH_PENALTY = 0.7  # beam search divides a score by the length to this power
TEMPERATURE = 0.7  # of sample and rerank: lower is safer and duller
TOP_K = 40  # draw only from this many likeliest tokens; 0 is all
TOP_P = 0.9  # and only from the likeliest that make up this share
CANDIDATES = 32  # replies that rerank draws and chooses from
MMI_WEIGHT = 1.0  # how much rerank marks down a reply that would fit any prompt
# The most, in nats, that rerank credits a word for being copied. Unbounded, an echo always wins.
COPY_CREDIT = 0.5
VOICE_EMPHASIS = 3.0  # exaggerates a voice: at 1, speakers are hard to tell apart
EVAL_SAMPLE = 1000  # conversations that --mode eval replies to

# ---- The other responders ----

SAFETY = True  # keeps out of guarded subjects, says nothing cruel, and gives helplines
ELIZA_SCRIPT = ""  # a script in the 1966 format; empty is TensorBro's own
REPRESENTATION = "tfidf"  # vectors: the trained model's word vectors
SIMILARITY = "cosine"  # or jaccard, euclidean or pearson
NGRAMS = 2  # the longest run of words that retrieval counts as a term
MIN_SIMILARITY = 0.4  # below this, --bot retrieval declines
SURE_SIMILARITY = 0.8  # from this, the hybrid answers from smalltalk without the network
INDEX_SIZE = 500_000  # the most pairs that retrieval indexes
RECITE_PRIVATE = False  # let --bot retrieval answer with the lines of private chats
DOMAINS = "reminders,bus"  # tasks: these two, or paths of TOML files, with commas between
TIMETABLE = ""  # the bus domain's CSV file; empty is an invented sample

# ---- Presets ----

_PLAIN = {
    "TOKENS": "word",
    "CONTEXT_TURNS": 1,
    "BUCKETS": [(19, 19), (28, 28), (33, 33), (40, 43), (50, 53), (60, 63)],
    "NUM_LAYERS": 3,
    "HIDDEN_SIZE": 256,
    "COPY": False,
    "BATCH_SIZE": 64,
    "NUM_SAMPLES": 512,
    "DROPOUT": 0.0,
    "WEIGHT_DECAY": 0.0,
    "AVERAGE": 0.0,
    "BLANK_PROMPTS": 0.0,
}
_CLASSIC = _PLAIN | {
    "ATTENTION": "additive",
    "INPUT_FEEDING": True,
    "RESIDUAL": False,
    "TIE_EMBEDDINGS": False,
}

PRESETS: dict[str, dict] = {
    # Fine-tunes a pretrained Transformer. Its runs also reply with these settings.
    "pretrained": {
        "BASE": "HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951",
        "DEFAULT_DATA": "everyday",
        "CONTEXT_TURNS": 7,
        "CONTEXT_TOKENS": 200,
        "BUCKETS": [(512, 72)],
        "LR": 0.0012,
        "MAX_GRAD_NORM": 1.0,
        "WEIGHT_DECAY": 0.0,
        "EPOCHS": 2,
        "MINUTES": 15,
        "LESSON_ROUNDS": 24,
        "LESSON_RATE": 1.0,
        "REPLAYED_PAIRS": 24,
        "CANDIDATES": 8,
        "TOP_K": 20,
        "MMI_WEIGHT": 0.3,
        "EVAL_SAMPLE": 200,
    },
    # A fixed workload, for comparing speed.
    "benchmark": _PLAIN,
    # The model of the CS20 handout.
    "starter": _CLASSIC | {"OPTIMIZER": "sgd", "LR": 0.5, "LR_SCHEDULE": "constant"},
    # The model of the article "How to Build Your First Chatbot".
    "tutorial": _CLASSIC
    | {
        "CELL": "lstm",
        "NUM_LAYERS": 2,
        "HIDDEN_SIZE": 512,
        "BIDIRECTIONAL": True,
        "DROPOUT": 0.25,
        "BATCH_SIZE": 128,
        "LR": 0.005,
        "LR_SCHEDULE": "stepped",
        "CLIP_BY": "value",
        "BUCKETS": [(10, 12), (20, 22)],  # longer pairs would take gigabytes at this width
    },
    # For a GPU and millions of pairs.
    "large": {
        "NUM_LAYERS": 2,
        "HIDDEN_SIZE": 1024,
        "BATCH_SIZE": 512,
        "NUM_SAMPLES": 4096,
        "LR": 0.001,
        "WEIGHT_DECAY": 0.1,
        "THRESHOLD": 3,
        "MINUTES": 180,
    },
    # Chosen by itself for dialogues that come with a database.
    "task": {
        "CONTEXT_TURNS": 1,
        "BUCKETS": [(50, 20), (110, 60)],
        "HIDDEN_SIZE": 128,
        "BIDIRECTIONAL": True,
        "BATCH_SIZE": 64,
        "DROPOUT": 0.25,
        "WORD_DROPOUT": 0.05,
        "BLANK_PROMPTS": 0.0,
        "VOICE_DROPOUT": 0.0,
        "VOICE_SHARE": 0.0,
        "EPOCHS": 30,
        "MINUTES": 4.5,
        "PATIENCE": 0,
    },
    "subword": {"TOKENS": "subword"},
    "char": {
        "TOKENS": "char",
        "CONTEXT_TURNS": 1,
        "BUCKETS": [(40, 40), (80, 80), (160, 160)],
        "COPY": False,
        "NUM_SAMPLES": 0,
        "DROPOUT": 0.0,
    },
    # Learns a small corpus by heart. With a few thousand pairs, a bot that recites the nearest
    # reply talks better than the one with the best validation score.
    "memorize": {
        "THRESHOLD": 1,
        "CONTEXT_TURNS": 1,
        "BATCH_SIZE": 64,
        "WEIGHT_DECAY": 0.0,
        "WORD_DROPOUT": 0.2,  # so that a reworded prompt still finds its reply
        "EPOCHS": 100,
        "MINUTES": 1.4,
        "PATIENCE": 0,
        "KEEP": "last",
    },
}

# What processed/ depends on, and what a checkpoint's weights depend on besides. A setting that
# you add need not be listed: it counts as both.
DATA_SETTINGS = (
    "TOKENS", "THRESHOLD", "MAX_VOCAB", "SUBWORDS", "TESTSET_SIZE", "CONTEXT_TURNS",
    "CONTEXT_TOKENS", "BUCKETS", "VOICES", "VOICE_SHARE",
)  # fmt: skip
NETWORK_SETTINGS = (
    "CELL", "NUM_LAYERS", "HIDDEN_SIZE", "BIDIRECTIONAL", "ATTENTION", "INPUT_FEEDING", "RESIDUAL",
    "TIE_EMBEDDINGS", "COPY", "BASE", "RANK", "ADAPTED_LAYERS", "OPTIMIZER", "AVERAGE",
)  # fmt: skip
