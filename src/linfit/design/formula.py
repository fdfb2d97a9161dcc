"""Read a formula in Wilkinson notation. Formulaic expands its operators, and sees only placeholders."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from linfit import limits
from linfit.design import expression
from linfit.design.design import Variable
from linfit.errors import UsageError, quoted

_MOST_PRODUCTS = 20 * limits.TERMS  # that an expansion may try, before equal ones are merged
_NOTHING = "nothing"  # the placeholder of a dot that has no columns to stand for


class Formula:
    def __init__(self, text: str) -> None:
        if len(text) > limits.FORMULA_CHARACTERS:
            raise UsageError(f"the formula is longer than the limit of {limits.FORMULA_CHARACTERS:,} characters.")
        self._text = text
        tokens = list(expression.TOKEN.finditer(text))
        tildes = [place for place, token in enumerate(tokens) if token["mark"] == "~"]
        if len(tildes) > 1:
            raise self._fault("it has more than one ~")
        left = text[: tokens[tildes[0]].start()].strip() if tildes else ""
        self.response = Variable(_shown(left), expression.parse(left)) if left else None
        self._words = self._split(tokens[tildes[0] + 1 :] if tildes else tokens)
        self._check_signs()

    @property
    def columns(self) -> list[str]:
        """The names that it mentions."""
        variables = [word for word in (self.response, *self._words) if isinstance(word, Variable)]
        return [name for variable in variables for name in expression.columns_in(variable.expression)]

    @property
    def has_dot(self) -> bool:
        return "." in self._words

    def effects(
        self, settle: Callable[[Variable], Variable], rest: Sequence[Variable]
    ) -> tuple[list[tuple[Variable, ...]], bool]:
        """Its products of variables in R's order, and whether it has an intercept. `.` stands for `rest`."""
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        seen: dict[Variable, tuple[int, Variable]] = {}

        def placeholder(variable: Variable) -> str:
            return f"v{seen.setdefault(replace(variable, name=''), (len(seen), variable))[0]}"

        words: list[str] = []
        for word in self._words:
            if isinstance(word, Variable):
                words.append(placeholder(settle(word)))
            elif word == ".":
                words += ["(", *" + ".join(map(placeholder, rest)).split(), ")"] if rest else [_NOTHING]
            else:
                words.append(word)
        self._check_size(words)
        try:
            terms = DefaultFormulaParser().get_terms(f"y ~ {' '.join(words)}").rhs
            products = [[factor.expr for factor in term.factors] for term in terms]
        except (FormulaicError, ValueError, TypeError, AttributeError, StopIteration):
            raise self._fault("an operator lacks a term, or two terms lack an operator") from None
        products = [product for product in products if _NOTHING not in product]
        effects = [product for product in products if product != ["1"]]
        if any(not name.startswith("v") for product in effects for name in product):
            raise self._fault("a number cannot be a term; write arithmetic inside I()")
        variables = dict(seen.values())
        ordered = sorted((sorted(int(name[1:]) for name in product) for product in effects), key=len)
        return [tuple(variables[number] for number in each) for each in ordered], len(effects) < len(products)

    def _split(self, tokens: list[re.Match[str]]) -> list[Variable | str]:
        words: list[Variable | str] = []
        depth, call = 0, None
        for token in tokens:
            if call is None and token["call"]:
                call = (token, depth)
            depth += bool(token["call"] or token["mark"] == "(") - (token["mark"] == ")")
            if depth > limits.FORMULA_NESTING:
                raise self._fault(f"its brackets nest deeper than the limit of {limits.FORMULA_NESTING}")
            if depth < 0:
                break
            if call is None:
                words.append(self._word(token, words))
            elif depth == call[1]:
                inside, whole = (
                    self._text[call[0].end() : token.end() - 1],
                    self._text[call[0].start() : token.end()],
                )
                words.append(self._called(call[0]["name"], inside, whole))
                call = None
        if depth or not words:
            raise self._fault("its brackets do not match" if depth else "it has no terms")
        return words

    def _word(self, token: re.Match[str], before: list[Variable | str]) -> Variable | str:
        if name := token["ticked"] or token["name"]:
            return Variable(name, ("column", name))
        word = {"^": "**"}.get(token["mark"], token["mark"] or token["number"])
        if word == "**" and before and isinstance(before[-1], Variable):
            name = before[-1].name
            raise self._fault(f"^ crosses terms and makes no power; write I({name}^2) or poly({name}, 2)")
        power = before[-1:] == ["**"] and re.fullmatch(r"[1-9]\d?", word)
        if not power and word not in ("+", "-", "*", ":", "/", "**", "(", ")", ".", "0", "1"):
            raise self._fault(f"{quoted(word)} cannot stand there; put arithmetic in I() and odd names in `backticks`")
        return word

    def _called(self, function: str, inside: str, whole: str) -> Variable:
        if function == "C":
            tree = expression.parse(inside)
            if tree[0] != "column":
                raise self._fault("C() takes the name of one column")
            return Variable(tree[1], tree, powers=())
        if function == "poly":
            shape = re.fullmatch(
                r"(.*?),\s*(?:degree\s*=)?\s*(\d{1,3})\s*(,\s*raw\s*=\s*T(RUE|rue)?\s*)?", inside, re.S
            )
            if shape is None or not 1 <= int(shape[2]) <= limits.DEGREE:
                raise self._fault(f"write poly(x, k), with k from 1 to {limits.DEGREE}")
            variable = Variable(_shown(shape[1]), expression.parse(shape[1]), tuple(range(1, int(shape[2]) + 1)))
        else:
            variable = Variable(_shown(whole), expression.parse(whole))
        match variable.expression:
            case ("^", base, ("number", power)) if variable.powers == (1,) and power in range(2, limits.DEGREE + 1):
                variable = Variable(variable.name, base, (int(power),))
        if not any(expression.columns_in(variable.expression)):
            raise self._fault(f"{variable.name} holds no column")
        return variable

    def _check_signs(self) -> None:
        """Refuse the spellings that formulaic and R read differently."""
        words, depth = ["~", *self._words, "~"], 0
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            depth += (word == "(") - (word == ")")
            if word in ("0", "1") and before != "**" and (depth or not {before, after} <= {"~", "+", "-"}):
                raise self._fault(f"{word} sets the intercept, so it stands alone and outside brackets: y ~ a * b - 1")
            unary = word in ("+", "-") and before in ("+", "-", "*", ":", "/", "**", "(")
            if unary and (before, word, after) != ("+", "-", "1"):
                raise self._fault(f"{word} needs a term before it")

    def _check_size(self, words: list[str]) -> None:
        """Bound the work of expansion: sums add, and products and powers multiply."""
        stack, last, before = [[0, 1]], 1, ""
        for word in words:
            total, product = stack[-1]
            if word == "(":
                stack.append([0, 1])
            elif word in ("+", "-"):
                stack[-1] = [total + product, 1]
            elif before == "**" and word.isdigit():
                stack[-1][1] *= last ** (int(word) - 1)
            elif word not in ("*", ":", "/", "**"):
                last = sum(stack.pop()) if word == ")" else 1
                stack[-1][1] = stack[-1][1] * last + (stack[-1][1] + last if before == "*" else 0)
                stack[-1][1] *= 2 if word == ")" and stack[-1][1] > last else 1
            if sum(stack[-1]) > _MOST_PRODUCTS:
                raise self._fault(f"it expands past the limit of {limits.TERMS:,} terms")
            before = word

    def _fault(self, reason: str) -> UsageError:
        return UsageError(f"cannot read the formula {quoted(self._text)}: {reason}.")


def _shown(text: str) -> str:
    return " ".join(text.replace("`", "").split())
