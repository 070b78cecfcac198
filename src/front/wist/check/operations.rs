//! Operators and built-in functions: which form each one means.

use smallvec::SmallVec;

use super::nature::{Integer, Origin};
use super::types::DATE_HINT;
use super::*;
use crate::front::wist::rows::{Bounds, Fixity, Operator, Role, conversion_to, rank};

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

    /// The form for numbers whose first parameter is a `ty`. Where there are two, `is_exact` chooses.
    pub fn form(self, count: usize, ty: Type, is_exact: bool) -> Option<&'static Form> {
        let is_on_numbers = |form: &&Form| form.params[0] == ty && !form.params.contains(&Type::Date);
        self.forms_for(count).filter(is_on_numbers).max_by_key(|form| form.is_exact == is_exact)
    }

    pub fn is_conversion(self) -> bool {
        conversion_to(self.forms[0].result).is_some_and(|function| std::ptr::eq(function.forms, self.forms))
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn operator(&mut self, operator: &'static Operator, span: Span) {
        if operator.shortcut().is_some() {
            let (right, left) = (self.pop(), self.control.waiting.pop().expect("`Shortcut` comes first"));
            self.control.branches -= 1;
            self.condition(right);
            return self.yields(Kind::BOOL, cover(left.span, right.span));
        }
        let mut operands = self.arguments(operator.arity());
        self.adapt_literals(&mut operands);
        let operation = Operation { forms: operator.forms, integers: operator.integers, span };
        let (kind, mut nature) = match operands[..] {
            [a, b] if operator.fixity == Fixity::Single && a.kind.rank().and(b.kind.rank()).is_some() => {
                self.compare(operation, a, b);
                (Kind::BOOL, Nature::Other)
            }
            _ => self.apply(operation, &operands),
        };
        if let [a, b] = operands[..] {
            self.last_operands = Some((self.at, [a, b]));
            if operator.role == Role::Divide && self.is_typed {
                nature = self.quotient(a, b, span).map_or(nature, Nature::Integer);
            }
        }
        self.yields_number(kind, nature, operands.iter().fold(span, |all, operand| cover(all, operand.span)));
    }

    /// The first form that the arguments widen to, or under `Numbers` the widest.
    fn choose(&self, operation: Operation, arguments: &[Value<'a>]) -> Option<&'static Form> {
        // `accepts` says whether a number of one rank may be converted to a parameter of another.
        let takes = |form: &Form, accepts: &dyn Fn(usize, usize, Type) -> bool| {
            arguments.iter().zip(form.argument_types()).all(|(argument, param)| match argument.kind {
                Kind::Plain(ty) if ty == param => true,
                // A decimal can stand for a count of days or of places.
                Kind::DEC => {
                    matches!(param, Type::I32 | Type::I64)
                        && param != form.result
                        && form.params.contains(&form.result)
                }
                kind => kind.rank().zip(rank(param)).is_some_and(|(from, to)| accepts(from, to, param)),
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
        if let Some(kind) = self.apply_to_decimals(operation, arguments) {
            return (kind, Nature::Other);
        }
        let Some(form) = self.choose(operation, arguments) else {
            self.refuse(operation, arguments);
            return Default::default();
        };
        if let Some(module) = form.module {
            let what = format!("`{}` on {}", self.text(operation.span), arguments[0].kind);
            self.require(module, Some(&what), operation.span);
        }
        let is_rounding = operation.integers == Some(Bounds::Rounded);
        if is_rounding || operation.is_conversion() && form.result.is_float() {
            self.check_quotient(arguments[0]);
        }
        // The digits of `round` are an integer, whatever gives them.
        let digits = |index| Nature::of(Some(Type::I32)).integer().filter(|_| is_rounding && index > 0);
        let integers: Option<SmallVec<[Integer; 3]>> =
            arguments.iter().enumerate().map(|(index, it)| it.nature.integer().or(digits(index))).collect();
        if let (Some(bounds), Some(integers)) = (operation.integers, &integers) {
            return self.apply_to_integers(operation, bounds, form, arguments, integers);
        }
        self.apply_form(operation, form, arguments);
        let nature = match integers.as_deref() {
            _ if !operation.is_conversion() => {
                // The digits of `round` do not count.
                let count = if is_rounding { 1 } else { arguments.len() };
                arguments[..count].iter().map(|it| it.nature.as_float()).fold(Nature::Written, Nature::or)
            }
            Some(&[integer]) if !form.result.is_float() => {
                Nature::Integer(Integer { origin: Origin::Typed, quotient: None, ..integer })
            }
            _ => Nature::of(Some(form.result)),
        };
        (Kind::Plain(form.result), nature)
    }

    /// Converts the arguments for a form that does not compute on integers alone, and gives the node its meaning.
    fn apply_form(&mut self, operation: Operation, form: &'static Form, arguments: &[Value<'a>]) {
        let is_choice =
            matches!(operation.integers, Some(Bounds::Least | Bounds::Greatest | Bounds::Between));
        let mut candidates = 0;
        for (&argument, param) in arguments.iter().zip(form.argument_types()) {
            let is_widened = param.is_float() && argument.kind.rank() <= rank(param);
            let may_round = argument.nature.integer().is_some_and(|it| !it.fits(param));
            match argument.kind {
                Kind::Plain(from) if is_choice && is_widened && may_round && !from.is_float() => {
                    self.check_quotient(argument);
                    self.after(argument, After::Candidate(from, param));
                    candidates += 1;
                }
                _ if is_choice && is_widened && !may_round => self.convert(argument, param),
                // The remainder of a rounded integer would be wrong in every digit, so `%` must not round.
                _ if is_widened && operation.integers != Some(Bounds::Remainder) => {
                    self.round(argument, param)
                }
                _ => self.coerce(argument, Kind::Plain(param), || "this operand".to_owned()),
            }
        }
        let times = form.times(arguments.len());
        let is_sum =
            matches!(operation.integers, Some(Bounds::Sum | Bounds::Difference)) && form.result == Type::F64;
        let can_cancel = |single, literal: Value<'a>| {
            is_sum && literal.nature == Nature::Written && self.is_meant_as_f32(single, literal)
        };
        self.means(match *arguments {
            _ if candidates > 0 => Meaning::Choice { form, times, candidates, is_exact: true },
            [a, b] if can_cancel(a, b) => Meaning::Cancelling { form, is_literal_first: false },
            [a, b] if can_cancel(b, a) => Meaning::Cancelling { form, is_literal_first: true },
            _ => Meaning::Form(form, times),
        });
    }

    #[cold]
    fn refuse(&mut self, Operation { forms, span, .. }: Operation, arguments: &[Value<'a>]) {
        let found: Vec<String> = arguments.iter().take(4).map(|argument| argument.kind.to_string()).collect();
        let listed = |form: &Form| form.params.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
        let wanted: Vec<String> = forms.iter().filter(|form| !form.is_exact).map(listed).collect();
        let message = format!("`{}` cannot take ({})", self.text(span), found.join(", "));
        let is_date_as_text = arguments.iter().any(|argument| argument.kind == Kind::Plain(Type::Str))
            && (forms[0].params == [Type::Date]
                || arguments.iter().any(|it| it.kind == Kind::Plain(Type::Date)));
        let hint = if is_date_as_text {
            DATE_HINT.to_owned()
        } else {
            format!("it takes ({})", wanted.join("), ("))
        };
        self.report(Code::TypeMismatch, message, span, hint);
    }
}
