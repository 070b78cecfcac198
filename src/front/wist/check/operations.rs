//! Operators and built-in functions: which form each one means.

use smallvec::SmallVec;

use super::body::{Checker, Value};
use super::nature::{Integer, Origin, survives_f64};
use super::*;
use crate::front::wist::ast::cover;
use crate::front::wist::rows::{Bounds, Fixity, Operator, Role, rank};

/// One use of an operator or a built-in function.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub forms: &'static [Form],
    pub integers: Option<Bounds>,
    pub span: Span,
}

impl Operation {
    /// The forms for `count` arguments. If there are more than a form has parameters, the rest go to its last.
    fn forms_for(self, count: usize) -> impl DoubleEndedIterator<Item = &'static Form> + Clone {
        let arity = self.forms.iter().map(|form| form.params.len()).max().unwrap_or(0).min(count);
        self.forms.iter().filter(move |form| form.params.len() == arity)
    }

    /// The form whose first parameter is a `ty`. Where there are two, `is_exact` chooses.
    fn form(self, count: usize, ty: Type, is_exact: bool) -> Option<&'static Form> {
        self.forms_for(count).filter(|form| form.params[0] == ty).max_by_key(|form| form.is_exact == is_exact)
    }

    fn is_conversion(self) -> bool {
        NUMBERS.iter().any(|number| std::ptr::eq(number.conversion.forms, self.forms))
    }
}

/// The type of each argument of a form, without end.
fn params(form: &Form) -> impl Iterator<Item = Type> {
    form.params.iter().chain(form.params.last().into_iter().cycle()).copied()
}

impl<'a> Checker<'a, '_> {
    pub(super) fn operator(&mut self, operator: &'static Operator, span: Span) {
        if operator.shortcut().is_some() {
            let (right, left) = (self.pop(), self.control.waiting.pop().expect("`Shortcut` comes first"));
            self.control.branches -= 1;
            self.condition(right);
            return self.yields(Kind::BOOL, cover(left.span, right.span));
        }
        let operands = self.arguments(if operator.fixity == Fixity::Prefix { 1 } else { 2 });
        let operation = Operation { forms: operator.forms, integers: operator.integers, span };
        let (kind, mut nature) = match operands[..] {
            [a, b] if operator.fixity == Fixity::Single && a.kind.rank().and(b.kind.rank()).is_some() => {
                self.compare(operation, a, b);
                (Kind::BOOL, Nature::Other)
            }
            _ => self.apply(operation, &operands),
        };
        if let [a, b] = operands[..]
            && let (Nature::Integer(left), Nature::Integer(right)) = (a.nature, b.nature)
        {
            self.operands.insert(self.at, [a, b]);
            if operator.role == Role::Divide && self.is_typed {
                nature = self.quotient(left, right, span);
            }
        }
        self.yields_number(kind, nature, operands.iter().fold(span, |all, operand| cover(all, operand.span)));
    }

    /// The nature of `a / b` under `NativeTypes`.
    fn quotient(&mut self, a: Integer, b: Integer, span: Span) -> Nature {
        let inherited = a.or(b);
        if let (Some(a), Some(b)) = (a.constant(), b.constant().filter(|&b| b != 0)) {
            if a % b == 0 {
                return Nature::Integer(Integer { low: a / b, high: a / b, ..inherited });
            } else if self.operands[&self.at]
                .iter()
                .all(|it| matches!(self.nodes[it.node].syntax, Syntax::Number(_)))
            {
                let message = format!("`{a} / {b}` divides integers, and gives {}", a / b);
                self.report(
                    Code::InexactDivision,
                    message,
                    span,
                    format!("write `{a}.0 / {b}` to keep the fraction"),
                );
            }
        }
        Nature::Integer(Integer {
            low: -a.size(),
            high: a.size(),
            quotient: inherited.quotient.or(Some(span)),
            ..inherited
        })
    }

    /// Compares two numbers, in a type that holds both if there is one.
    fn compare(&mut self, operation: Operation, a: Value<'a>, b: Value<'a>) {
        let is_float = |value: Value| value.kind.air().is_some_and(Type::is_float);
        let holds = |ty: Type, value: Value<'a>| match value.nature.integer() {
            Some(integer) if ty.is_float() && !is_float(value) => integer.fits(ty),
            Some(integer) if self.plain_literal(value).is_some() && !ty.is_float() => integer.fits(ty),
            _ => value.kind.rank() <= rank(ty),
        };
        let shared = match () {
            _ if self.is_meant_as_f32(a, b) || self.is_meant_as_f32(b, a) => Some(Type::F32),
            _ => {
                let mut own = NUMBERS
                    .iter()
                    .map(|number| number.ty)
                    .filter(|&ty| ty == Type::F64 || [a.kind, b.kind].contains(&Kind::Plain(ty)));
                own.find(|&ty| holds(ty, a) && holds(ty, b))
            }
        };
        for (value, other) in [(a, b), (b, a)] {
            // A literal past every i64 compares rightly with what cannot come near it, and with a float as floats do.
            let is_apart = |it: Integer| {
                it.fits(Type::I64)
                    && value.nature.integer().is_some_and(|own| own.low as f64 != i64::MIN as f64)
            };
            if other.nature.integer().is_none_or(is_apart) {
                self.rounded_literals.remove(&value.node);
            }
            self.convert(value, shared.unwrap_or(if is_float(value) { Type::F64 } else { Type::I64 }));
            if shared.is_none() {
                self.check_quotient(value);
            }
        }
        let form =
            operation.form(2, shared.unwrap_or(Type::F64), false).expect("a comparison takes every number");
        self.means(match shared {
            Some(_) => Meaning::Form(form, 1),
            None => Meaning::MixedComparison { form, is_float_first: is_float(a) },
        });
    }

    /// Whether `written` comes from literals and `single` from an f32, so that `0.1` means the f32 nearest to it.
    fn is_meant_as_f32(&self, single: Value<'a>, written: Value<'a>) -> bool {
        single.nature == Nature::Single
            && match (written.nature, self.plain_literal(written)) {
                // One with more digits than an f32 has means those digits.
                (Nature::Written, Some(literal)) => {
                    let digits = self.text(literal.digits).replace('_', "");
                    let as_f32 = digits.parse::<f32>().map(|it| it.to_string().parse::<f64>());
                    as_f32.is_ok_and(|it| it == digits.parse() && it != Ok(0.0))
                }
                (Nature::Written, None) => true,
                (Nature::Integer(it), _) => {
                    it.origin == Origin::Literals && it.fits(Type::F32) && it.size() > 0
                }
                _ => false,
            }
    }

    /// The first form that the arguments widen to, or under `Numbers` the widest.
    fn choose(&self, operation: Operation, arguments: &[Value<'a>]) -> Option<&'static Form> {
        let takes = |form: &Form, accepts: &dyn Fn(usize, usize, Type) -> bool| {
            arguments.iter().zip(params(form)).all(|(argument, param)| {
                argument.kind == Kind::Plain(param)
                    || argument
                        .kind
                        .rank()
                        .zip(rank(param))
                        .is_some_and(|(from, to)| accepts(from, to, param))
            })
        };
        let all = operation.forms_for(arguments.len());
        let mut forms = all.clone().filter(|form| !form.is_exact);
        if self.is_typed || operation.is_conversion() {
            // Integers alone never choose single precision.
            let has_f32 = arguments.iter().any(|argument| argument.kind == Kind::Plain(Type::F32));
            return forms
                .find(|form| takes(form, &|from, to, param| from < to && (has_f32 || param != Type::F32)));
        }
        let is_for_f32 = |form: &&Form| {
            form.is_exact && form.params[0] == Type::F32 && arguments[0].kind == Kind::Plain(Type::F32)
        };
        forms.chain(all.filter(is_for_f32)).rfind(|form| takes(form, &|_, _, _| true))
    }

    /// Applies an operation, and gives the result's type and nature.
    pub(super) fn apply(&mut self, operation: Operation, arguments: &[Value<'a>]) -> (Kind<'a>, Nature) {
        let forms = operation.forms;
        if arguments.iter().any(|argument| argument.kind == Kind::Unknown) {
            let fixed = Some(forms[0].result).filter(|&ty| forms.iter().all(|form| form.result == ty));
            return (fixed.map_or(Kind::Unknown, Kind::Plain), Nature::of(fixed));
        }
        let Some(form) = self.choose(operation, arguments) else {
            self.refuse(operation, arguments);
            return Default::default();
        };
        if operation.integers == Some(Bounds::Rounded) || operation.is_conversion() && form.result.is_float()
        {
            self.check_quotient(arguments[0]);
        }
        // The digits of `round` are an integer, whatever gives them.
        let digits = |index| {
            Nature::of(Some(Type::I32))
                .integer()
                .filter(|_| index > 0 && operation.integers == Some(Bounds::Rounded))
        };
        let integers: Option<SmallVec<[Integer; 3]>> =
            arguments.iter().enumerate().map(|(index, it)| it.nature.integer().or(digits(index))).collect();
        if let (Some(bounds), Some(integers)) = (operation.integers, &integers) {
            return self.apply_to_integers(operation, bounds, form, arguments, integers);
        }
        for (&argument, param) in arguments.iter().zip(params(form)) {
            // What is left of a rounded integer has no right digit.
            if param.is_float()
                && operation.integers != Some(Bounds::Remainder)
                && argument.kind.rank() <= rank(param)
            {
                self.round(argument, param);
            } else {
                self.coerce(argument, Kind::Plain(param), String::new);
            }
        }
        self.means(Meaning::Form(form, (arguments.len() + 1 - form.params.len()) as u32));
        let nature = match integers.as_deref() {
            _ if !operation.is_conversion() => {
                // The digits of `round` do not count.
                let count = if operation.integers == Some(Bounds::Rounded) { 1 } else { arguments.len() };
                arguments[..count].iter().map(|it| it.nature.as_float()).fold(Nature::Written, Nature::or)
            }
            Some(&[integer]) if !form.result.is_float() => {
                Nature::Integer(Integer { origin: Origin::Typed, quotient: None, ..integer })
            }
            _ => Nature::of(Some(form.result)),
        };
        (Kind::Plain(form.result), nature)
    }

    /// Applies an operation whose result is an integer too, in a form that is exact or traps. `usual` is the form
    /// that the types alone would choose.
    fn apply_to_integers(
        &mut self,
        operation: Operation,
        bounds: Bounds,
        usual: &'static Form,
        arguments: &[Value<'a>],
        integers: &[Integer],
    ) -> (Kind<'a>, Nature) {
        let mut result = Integer::after(bounds, integers);
        let all = integers.iter().copied().fold(result, Integer::or);
        let form = |ty, is_exact| {
            operation.form(arguments.len(), ty, is_exact).expect("the table is checked for this form")
        };
        let is_loose =
            |it: &Value| it.kind == Kind::F64 && it.nature.integer().is_some_and(|it| !it.fits(Type::I64));
        let is_long = |it: &Value| {
            it.kind == Kind::Plain(Type::I64)
                && it.nature.integer().is_some_and(|it| it.origin == Origin::Typed)
        };
        let is_rounded_constant = bounds != Bounds::Power
            && !all.fits(Type::I64)
            && result.constant().is_some_and(|it| !survives_f64(&it.to_string()));
        let form = match all.origin {
            _ if all.is_small() || self.is_typed && !usual.result.is_float() => usual,
            _ if self.is_typed => form(Type::F64, true),
            Origin::Doubtful => form(Type::F64, true),
            _ if all.fits(Type::I64) || is_rounded_constant => form(Type::I64, true),
            Origin::Typed if bounds != Bounds::Power || integers[0].origin == Origin::Typed => {
                let stays_loose = arguments.iter().any(is_loose) && !arguments.iter().any(is_long);
                form(if stays_loose { Type::F64 } else { Type::I64 }, true)
            }
            _ => {
                let is_exact_already =
                    integers.iter().all(|it| it.constant().is_some() && it.fits(Type::F64));
                form(Type::F64, bounds != Bounds::Remainder || !is_exact_already)
            }
        };
        for (&argument, param) in arguments.iter().zip(params(form)) {
            self.coerce(argument, Kind::Plain(param), String::new);
        }
        let has_negative = integers.iter().any(|it| it.low < 0);
        let may_be_minus_zero = match bounds {
            Bounds::Negative => true,
            Bounds::Product | Bounds::Remainder => has_negative,
            _ => false,
        };
        self.means(
            match may_be_minus_zero && form.result.is_float() && (result.low..=result.high).contains(&0) {
                true => Meaning::IntegerForm(form),
                false => Meaning::Form(form, (arguments.len() + 1 - form.params.len()) as u32),
            },
        );
        if form.result.is_float() && result.origin == Origin::Typed && !result.is_small() {
            result.origin = Origin::Literals;
        }
        let is_float = self.is_typed && form.result.is_float();
        (
            Kind::Plain(form.result),
            if is_float { Nature::Integer(result).as_float() } else { Nature::Integer(result) },
        )
    }

    /// Makes a number the operand of float arithmetic. A product of integers is then computed in floats, since it
    /// would be rounded anyway, and need not trap.
    fn round(&mut self, value: Value<'a>, to: Type) {
        let mut factors: SmallVec<[Value; 2]> = smallvec::smallvec![value];
        while let Some(mut factor) = factors.pop() {
            self.rounded_literals.remove(&factor.node);
            if let Syntax::Operator(operator @ Operator { integers: Some(Bounds::Product), .. }) =
                self.nodes[factor.node].syntax
                && !self.is_typed
                && let Some(&operands) = self.operands.get(&factor.node)
                && let Some(form) = operator.forms.iter().find(|form| form.result == to && !form.is_exact)
            {
                let may_be_minus_zero =
                    operands.iter().any(|it| it.nature.integer().is_some_and(|it| it.low < 0));
                self.body.meanings[factor.node].0 =
                    if may_be_minus_zero { Meaning::IntegerForm(form) } else { Meaning::Form(form, 1) };
                factor.kind = Kind::Plain(to);
                factors.extend(operands);
            }
            self.convert(factor, to);
        }
    }

    #[cold]
    fn refuse(&mut self, Operation { forms, span, .. }: Operation, arguments: &[Value<'a>]) {
        let found: Vec<String> = arguments.iter().take(4).map(|argument| argument.kind.to_string()).collect();
        let listed = |form: &Form| form.params.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
        let wanted: Vec<String> = forms.iter().filter(|form| !form.is_exact).map(listed).collect();
        let message = format!("`{}` cannot take ({})", self.text(span), found.join(", "));
        self.report(Code::TypeMismatch, message, span, format!("it takes ({})", wanted.join("), (")));
    }
}
