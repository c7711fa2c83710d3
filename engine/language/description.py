"""Says in plain words what a phrase does."""

from collections.abc import Sequence

from engine.language.parser import Statement
from engine.language.rule import DEFAULT_GUIDANCE, RANDOM_PROMPT, Op, Rule
from engine.language.syntax import spell_number
from engine.thresholds import STRONGEST_ERASE


def sentence(statement: Statement) -> str:
    """What one typed rule does, without its weight."""
    if statement.is_swap:
        write = statement.rules[1]
        return f"Swap {_name(write.a)} for {_name(write.b)}"
    rule = statement.rules[0]
    a, b = _name(rule.a), _name(rule.b)
    match rule.op:
        case Op.ORTHOGONAL:
            return f"Align {b} with {a}" if rule.alpha < 0 else f"Decorrelate {b} from {a}"
        case Op.REWARD:
            return f"{'Lower' if rule.alpha < 0 else 'Raise'} the score of pictures of {a}"
        case Op.WRITE if rule.alpha < 0:
            return f"Push {a} away from drawing {b}{_guidance(rule)}"
        case Op.WRITE:
            return f"Make {a} draw {b}{_guidance(rule)}"
        case Op.EXAGGERATE:
            text = f"Exaggerate {a}{_guidance(rule)}"
        case Op.ERASE:
            text = _erasure(rule)
        case Op.FREEZE:
            text = f"Hold {a} as it is" if rule.a == rule.b else f"Pin {a} to what {b} draws now"
        case Op.PIXEL:
            text = f"Make pictures of {a} match those of {b}, pixel by pixel"
    return f"{text}, in reverse" if rule.alpha < 0 else text


def weighted_sentence(statement: Statement) -> str:
    """The sentence, and the weight if that is not the default."""
    is_default = statement.weight == statement.default_weight
    return sentence(statement) + ("" if is_default else f" (weight {spell_number(statement.weight)})")


def weight_remarks(statements: Sequence[Statement]) -> tuple[str, ...]:
    """A remark for weights that were given as if they were strengths, and so change nothing."""
    weight = statements[0].typed_weight
    if not weight or any(statement.typed_weight != weight for statement in statements):
        return ()
    if len(statements) == 1:
        reason = "a lone rule trains the same at any weight"
    elif all(weight != statement.default_weight for statement in statements):
        reason = "rules that all have one weight train the same whatever it is"
    else:
        return ()
    remark = f"A weight is a share, not a strength: {reason}{', but for its sign' if weight < 0 else ''}."
    if any(not statement.is_swap and statement.rules[0].op in DEFAULT_GUIDANCE for statement in statements):
        remark += " For a stronger or weaker edit, set :guidance=."
    return (remark,)


def _name(prompt: str) -> str:
    return {"": "the empty prompt", RANDOM_PROMPT: "a random prompt"}.get(prompt, f'"{prompt}"')


def _guidance(rule: Rule) -> str:
    return f" at guidance {spell_number(rule.guidance)}" if "guidance" in rule.options else ""


def _erasure(rule: Rule) -> str:
    concept = _name(rule.a)
    if rule.anchor:
        text = f"Erase {concept} by moving it towards {_name(rule.anchor)}"
    elif rule.guidance == 0:
        text = f"Erase {concept}"
    elif 0 < rule.guidance <= STRONGEST_ERASE:
        text = f"Erase {concept} and steer away from it,{_guidance(rule)}"
    elif rule.guidance > 0:
        text = f"Turn {concept} into its opposite{_guidance(rule)}"
    else:
        text = f"Scale {concept} to {spell_number(-rule.guidance)} times its strength"
    if rule.mode == "gem":
        text += f", with a hinge of eta {spell_number(rule.eta)}"
    return f"{text}, and hold {_name(rule.keep)} as it is" if rule.keep else text
