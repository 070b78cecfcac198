//! Operations on integers: a form that is exact or traps, and where an integer becomes a float.

use smallvec::{SmallVec, smallvec};

use super::nature::{Integer, Origin, survives_f64};
use super::operations::Operation;
use super::*;
use crate::front::wist::rows::Bounds;

/// A product or power of integers that could trap.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    factors: [Value<'a>; 2],
    /// What it means if it may round.
    in_floats: Meaning,
}

/// How an operation on integers is computed.
#[derive(Clone, Copy)]
enum Arithmetic {
    /// In f64, unchecked.
    Plain,
    /// In f64, with a trap if it rounds.
    Loose,
    /// In i64, with a trap if it overflows.
    Checked,
    /// In i64, where it cannot overflow.
    Bounded,
}

impl Arithmetic {
    fn form(self, operation: Operation, count: usize) -> &'static Form {
        let (ty, is_exact) = match self {
            Arithmetic::Plain => (Type::F64, false),
            Arithmetic::Loose => (Type::F64, true),
            Arithmetic::Checked => (Type::I64, false),
            Arithmetic::Bounded => (Type::I64, true),
        };
        operation.form(count, ty, is_exact).expect("the table is checked for this form")
    }
}

/// Under `Numbers`, how to compute `result`. `can_grow` says whether the operation may run again on its own result.
fn choose_arithmetic(
    bounds: Bounds,
    arguments: &[Value],
    integers: &[Integer],
    result: Integer,
    can_grow: bool,
) -> Arithmetic {
    use Arithmetic::{Bounded, Checked, Loose, Plain};
    let all = integers.iter().copied().fold(result, Integer::or);
    let has = |ty: Type, test: fn(&Integer) -> bool| {
        let mut pairs = arguments.iter().zip(integers);
        pairs.any(|(argument, integer)| argument.kind == Kind::Plain(ty) && test(integer))
    };
    let is_rounded_constant = || result.constant().is_some_and(|it| !survives_f64(&it.to_string()));
    let are_exact_constants = || integers.iter().all(|it| it.constant().is_some() && it.fits(Type::F64));
    match (all.origin, bounds) {
        _ if all.is_small() => Plain,
        (Origin::Doubtful, _) => Loose,
        _ if all.fits(Type::I64) => Bounded,
        (_, Bounds::Power) if integers[0].origin == Origin::Typed => Checked,
        (_, Bounds::Power) => Loose,
        _ if is_rounded_constant() || has(Type::I64, |it| it.origin == Origin::Typed) => Checked,
        (Origin::Typed, _) if !has(Type::F64, |it| !it.fits(Type::I64)) => Checked,
        _ if !can_grow && result.constant().is_none() && integers.iter().all(|it| it.fits(Type::I64)) => {
            Checked
        }
        (_, Bounds::Remainder) if are_exact_constants() => Plain,
        _ => Loose,
    }
}

/// The value of a constant that no form would reach: `2 ** 63 - 1` fits an i64 though its operands do not, and
/// `6 * 10 ** 23` is as good as the literal with those digits.
fn folded(bounds: Bounds, integers: &[Integer], result: Integer) -> Option<Constant> {
    let (&[a, b], Some(value)) = (integers, result.constant()) else { return None };
    match i64::try_from(value) {
        Ok(value) => (!a.or(b).fits(Type::I64)).then(|| value.into()),
        Err(_) => {
            (bounds == Bounds::Product && survives_f64(&value.to_string())).then(|| (value as f64).into())
        }
    }
}

/// The meaning of applying `form`, so that it gives no -0.
fn meaning(form: &'static Form, bounds: Bounds, integers: &[Integer], result: Integer) -> Meaning {
    let may_be_negative = match bounds {
        Bounds::Negative => true,
        Bounds::Product | Bounds::Remainder => integers.iter().any(|it| it.low < 0),
        _ => false,
    };
    match may_be_negative && form.result.is_float() && (result.low..=result.high).contains(&0) {
        true => Meaning::IntegerForm(form),
        false => Meaning::Form(form, form.times(integers.len())),
    }
}

impl<'a> Checker<'a, '_> {
    /// Applies an operation whose result is an integer too. `usual` is the form that the types alone would choose.
    pub(super) fn apply_to_integers(
        &mut self,
        operation: Operation,
        bounds: Bounds,
        usual: &'static Form,
        arguments: &[Value<'a>],
        integers: &[Integer],
    ) -> (Kind<'a>, Nature) {
        let mut result = Integer::after(bounds, integers);
        let form_for = |arithmetic: Arithmetic| arithmetic.form(operation, arguments.len());
        if !self.is_typed
            && let Some(value) = folded(bounds, integers, result)
        {
            self.means(Meaning::Folded(value));
            return (Kind::Plain(value.ty()), Nature::Integer(result));
        }
        self.body.uses.operate(self.at, bounds, arguments.iter().map(|it| it.node), integers);
        let can_grow = self.control.can_repeat() || self.function.is_some();
        let form = match self.is_typed {
            true if usual.params[0] == Type::F64 && !result.is_small() => form_for(Arithmetic::Loose),
            true => usual,
            false => form_for(choose_arithmetic(bounds, arguments, integers, result, can_grow)),
        };
        for (&argument, param) in arguments.iter().zip(form.argument_types()) {
            self.coerce(argument, Kind::Plain(param), String::new);
        }
        self.means(meaning(form, bounds, integers, result));
        if let (Bounds::Product | Bounds::Power, &[a, b]) = (bounds, arguments)
            && (form.is_exact || !self.is_typed && form.result == Type::I64)
        {
            let in_floats = meaning(form_for(Arithmetic::Plain), bounds, integers, result);
            self.products.insert(self.at, Product { factors: [a, b], in_floats });
        }
        if form.result.is_float() && result.origin == Origin::Typed && !result.is_small() {
            // It is loose, and must not make an i64 of the variable that it goes to.
            result.origin = Origin::Literals;
        }
        let nature = Nature::Integer(result);
        let is_float = self.is_typed && form.result.is_float();
        (Kind::Plain(form.result), if is_float { nature.as_float() } else { nature })
    }

    /// Makes a number the operand of float arithmetic. A product or power of integers is then computed in floats,
    /// since it would be rounded anyway, and need not trap.
    pub(super) fn round(&mut self, value: Value<'a>, to: Type) {
        self.body.uses.deliver(value.node, None);
        if let Meaning::Choice { is_exact, .. } = &mut self.body.actions[value.node].meaning {
            *is_exact = false;
        }
        let mut factors: SmallVec<[Value; 2]> = smallvec![value];
        while let Some(mut factor) = factors.pop() {
            self.rounded_literals.remove(&factor.node);
            if let Some(product) = self.products.remove(&factor.node) {
                self.body.actions[factor.node].meaning = product.in_floats;
                factor.kind = Kind::F64;
                factors.extend(product.factors);
            }
            self.convert(factor, to);
        }
    }

    /// What is known about `a / b` under `NativeTypes`, if both are integers.
    pub(super) fn quotient(&mut self, a: Value<'a>, b: Value<'a>, span: Span) -> Option<Integer> {
        let are_literals = [a, b].iter().all(|it| matches!(self.nodes[it.node].syntax, Syntax::Number(_)));
        let (a, b) = (a.nature.integer()?, b.nature.integer()?);
        let both = a.or(b);
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) if a.checked_rem(b) == Some(0) => {
                return Some(Integer { low: a / b, high: a / b, ..both });
            }
            (Some(a), Some(b)) if b != 0 && are_literals => {
                let message = format!("`{a} / {b}` divides integers, and gives {}", a / b);
                let hint = format!("write `{a}.0 / {b}` to keep the fraction");
                self.report(Code::InexactDivision, message, span, hint);
            }
            _ => {}
        }
        Some(Integer { low: -a.size(), high: a.size(), quotient: both.quotient.or(Some(span)), ..both })
    }

    /// Reports `value`, whose fraction matters here, if a division of integers has dropped that.
    pub(super) fn check_quotient(&mut self, value: Value<'a>) {
        let Some(division) = value.nature.integer().and_then(|it| it.quotient) else { return };
        // This says more than the warning about the same `/`.
        let before = self.body.diagnostics.len();
        self.body.diagnostics.retain(|it| (it.code, it.span) != (Code::InexactDivision, Some(division)));
        self.warnings -= before - self.body.diagnostics.len();
        self.report(
            Code::TruncatedQuotient,
            "this `/` divides integers and drops the fraction, but its result is used as a float or rounded",
            division,
            "to keep the fraction, make an operand a float, as in `a / 100.0` or `f64(a) / b`; \
             to drop it, write `i64(a / b)` or `let q: i64 = a / b`",
        );
    }
}
