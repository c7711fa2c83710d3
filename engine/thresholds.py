"""Every threshold that decides a verdict, a stop or a forecast, with where its value came from.

- *fitted*: measured on the named small model. `python -m scripts.thresholds` measures it again, unrounded.
- *tuned*: adjusted by trial on the named small model, against its pictures or its real runs.
- *chosen*: a convention, with no measurement behind it.

None comes from a pretrained DiT, so all are in units that do not depend on a model's size. A prompt's *direction* is
`f(prompt) − f(∅)`, and `moved` is a change of velocity in lengths of the edited concepts' directions. *Remaining* is a
rule's distance from its target, over that distance before training.
"""

# The verdict.

STILL = 0.05  # a smaller `moved` is no movement (chosen)
VISIBLE = 0.5  # the `moved` at which pictures begin to change (tuned: pocket)
REACHED = 0.3  # the most that may remain of a rule when a run ends (tuned: pocket)
MISSED = 0.4  # with more remaining, a rule has missed (tuned: pocket)
HELD = 0.25  # how far a pinned prompt may have moved when a run ends (chosen: half of VISIBLE)
# The share of its concept that an erase leaves → what counts as remaining. Guidance magnifies a remnant, and where the
# prompt says nothing else, a little is enough to tip the picture (fitted: emoji).
REMNANTS = {-0.05: 0.0, 0.01: REACHED, 0.08: MISSED, 1.0: 1.0}
# What remains of a write between names of unlike length → what that counts as. On its way such a write draws other
# things, so pictures fail sooner than under any other rule (fitted: emoji, narrow and joint).
UNWRITTEN = {0.0: 0.0, 0.2: 0.2, 0.25: MISSED, 0.4: 0.75, 1.0: 1.0}
# A rule that starts nearer to its target is scored as if it had this far to go, so that noise is no miss (chosen).
LEAST_GAP, LEAST_COSINE_GAP = 0.1, 0.25
ROUNDING = 0.005  # a rule that asks for a smaller move asks for nothing (chosen)

# Rounding noise, as a share of a rule's edit (tuned: pocket in bf16).

FP32_NOISE = 0.2  # above this a run computes in fp32, if there is memory for that
UNJUDGEABLE_NOISE = 0.5  # above this it cannot tell whether the edit was made

# Collapse. The error ratio is the frozen model's denoising error on a picture, over its usual error.

NOISE_LEVEL = 0.7  # the σ at which pictures are denoised, for this and for adherence (chosen)
INTACT_RATIO = 2.5  # up to this, pictures are clean (fitted: pocket)
DAMAGED_RATIO = 3.5  # above this, a trained prompt's own pictures count as damaged (chosen: between the other two)
COLLAPSED_RATIO = 5.0  # above this most are ruined, and the run ends (fitted: pocket)

# The training loop.

LR_FACTOR = 0.048  # the default learning rate, times √(width × layers) (tuned: pocket, and a wider and a deeper model)
LEAST_LR_SCALE = 0.1  # the share of that to which it falls near the targets (tuned: pocket)
REWARD_LR_SCALE = 0.3  # the most under a reward, which can go from won to hacked between two probes (tuned: pocket)
PROBE_EVERY, STEP_LIMIT = 10, 1000  # steps between probes, or a quarter of the run if that is more; in all (chosen)
GAIN, PATIENCE = 0.05, 60  # a run stalls after so many steps, or half of its steps, without such a gain (chosen)
MASK_PATIENCE = 20  # steps without a gain under the gradient mask, before the whole adapter trains (tuned: pocket)
# The most that may remain of a write between two names: before so many steps, and after (see UNWRITTEN).
WRITTEN, WRITING_STEPS = (0.14, 0.24), 30
CLEARLY_WORSE = 0.25  # with `steps` set, the last adapter is kept unless it is this much worse than the best (chosen)
SETBACK = 1.5  # a closed-form edit after which more than this remains is undone (chosen)
FEW_EDITS = 4  # with more edited prompts, steps that restore one bystander spoil the edits and others (tuned: emoji)

# The closed-form edit (all tuned: emoji).

OVERSHOOT = 0.12  # the least guidance that an erase trains with, as sampling magnifies what is left of its concept
MOST_OVERSHOOT = 0.15  # how far a whole token may go past its target: the model has seen none much further out
MOST_PAST_EMPTY = 0.25  # the same for an attention value alone; further out, pictures fall apart
STRONGEST_ERASE = 0.5  # more guidance asks for the concept's opposite, which gradient steps must find
HOLD_HARDER = 0.15  # a bystander that moves further weighs more in the next solve
HOLDING_COST = 0.1  # how much more may remain of a rule for the sake of holding damaged prompts

# What a prompt means, beside an edited one (all tuned: emoji).

SYNONYM_DISTANCE = 0.35  # a name this near, in lengths of the edit, means the same
PART_DISTANCE = 0.2  # the same for part of the name, such as "teddy"; "dog" may be little further from "huge dog"
ALIKE_COSINE = 0.85  # a prompt with this cosine says nothing but the edited concept, however faintly
SHOWS_SHARE = 0.5  # a prompt with this much of the concept's direction shows it
SCOPED_COSINE = 0.5  # part of a name with this cosine is much like the whole
# A prompt with this cosine is drawn partly as the concept. It is held less as its tokens' cosine crosses that range.
LEANING_COSINE, FIRMNESS_FADE = 0.3, (0.65, 0.9)
LEAST_FIRMNESS = 0.25, 0.02  # of a prompt that is worth more training, and of a name that the verdict answers for

# The search for damage (all tuned: emoji).

SUSPICIOUS = 0.1  # a suspect's tokens change by this share of an edited word's
NOTABLE = 0.2  # a smaller `moved` is not reported
UNHARMED, FRAGILE = 0.35, 0.25  # a prompt that moves further is drawn: most prompts, and a short name
FAINT_PROMPT = 0.35  # a prompt with a shorter direction has little to lose, and is drawn only once it is VISIBLE
IN_SCOPE = 0.12, 0.2  # how far part of a scoped name may move, in lengths of the edit: to end a run, and to be right
ADHERENCE_LOST = 0.45  # the share of its adherence, or of an edited prompt's if that is more, whose loss is damage
PARTLY_SHOWN = 0.35  # a picture shows an edited concept if it adheres to that this share as well as to its own prompt

# The words field and the measured field.

CLOSED_FORM_PARTLY = 0.26  # how much of adding or dropping a word the closed-form edit achieves (fitted: pocket)
# The rest are tuned on pocket and a wider model, by `python -m benchmarks.forecast`.
WORD_COSINE = 0.25  # between the directions of two distinct words, so that `%` has something to turn
FORECAST_REACHED = 0.2  # stricter than REACHED, as a run's noisy steps leak more over the same distance
WORD_ORDER = 0.2  # the length that a pair of neighbours adds to its words' directions
SHARED = 0.82  # of a step on one prompt, the share that reaches every other, ∅ included
SHARED_BY_TEXT = 0.02  # the further share that reaches every other but ∅
TOKEN_LEAK = 0.003  # what an edit of one word's tokens does to ∅; a longer prompt has more tokens to catch it
STEP_LEAK = 0.07  # of a step on the edited words, the share that reaches every prompt
SPREAD = 0.25  # in a run prompts move more alike than their first gradients say, so differences shrink to this
CAUGHT = 0.15  # how far a prompt moves for what the closed-form edit finds in it
MEASURED_SHARE = 0.7  # of the measured field's kernel; the rest is the words field's, which steadies it
