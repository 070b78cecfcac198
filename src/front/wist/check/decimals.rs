//! Where decimals meet other numbers.
//!
//! An integer widens, and a float is an error. But `1 - 15 / 100` is a float only because nothing says
//! otherwise, and so is the `t` of `let t = 0; t += price`. When a walk finds that such a value meets a decimal, the
//! body is walked again, with its literals and arithmetic read as decimals from the start.

use super::nature::Origin;
use super::operations::Operation;
use super::types::rounding_hint;
use super::*;
use crate::dialect::LanguageModule;
use crate::front::wist::rows::Bounds;

/// How often a body may be read anew. Each time follows one more variable that hands a decimal to an earlier one.
const MOST_REVISIONS: u32 = 16;

/// Which nodes of a body are read as decimals.
pub(super) struct Readings {
    nodes: Vec<Reading>,
    /// What this walk has found to meet a decimal.
    wanted: Vec<usize>,
    revisions: u32,
}

#[derive(Clone, Copy, Default)]
struct Reading {
    is_decimal: bool,
    /// Whether its operands decide its type.
    is_open: bool,
    /// The later node that uses it, and makes it a decimal by being one. 0 for none, since node 0 uses nothing.
    user: u32,
}

impl Readings {
    pub fn new(nodes: usize) -> Readings {
        Readings { nodes: vec![Reading::default(); nodes], wanted: Vec::new(), revisions: 0 }
    }

    pub fn is_decimal(&self, node: usize) -> bool {
        self.nodes[node].is_decimal
    }

    /// Notes that `user` would be a decimal if `operand` and its like were.
    pub fn link(&mut self, operand: usize, user: usize) {
        (self.nodes[operand].user, self.nodes[user].is_open) = (user as u32, true);
    }

    /// Asks for another walk, in which `node` is a decimal. Tells whether there will be one.
    pub fn ask(&mut self, node: usize) -> bool {
        let can_change = !self.is_decimal(node) && self.revisions < MOST_REVISIONS;
        if can_change {
            self.wanted.push(node);
        }
        can_change
    }

    /// Grants what the walk has asked for, and tells whether there was anything.
    pub fn revise(&mut self) -> bool {
        if self.wanted.is_empty() {
            return false;
        }
        for node in self.wanted.drain(..) {
            self.nodes[node].is_decimal = true;
        }
        for node in (0..self.nodes.len()).rev() {
            let user = self.nodes[node].user as usize;
            self.nodes[node].is_decimal |= user > 0 && self.nodes[user].is_decimal;
        }
        self.revisions += 1;
        true
    }
}

fn is_float(value: &Value) -> bool {
    value.kind.rank().is_some() && value.nature.integer().is_none()
}

impl<'a> Checker<'a, '_> {
    /// Applies an operation to decimals if it is one on them, and gives the type of its result.
    pub(super) fn apply_to_decimals(
        &mut self,
        operation: Operation,
        arguments: &[Value<'a>],
    ) -> Option<Kind<'a>> {
        let form = operation.form(arguments.len(), Type::Dec, false)?;
        if !arguments.iter().all(|argument| argument.kind.is_number()) {
            return None;
        }
        let language = self.globals.environment.language;
        let mut operands =
            arguments.iter().zip(form.argument_types()).filter(|it| it.1 == Type::Dec).map(|it| it.0);
        let is_decimal = if operation.is_conversion() {
            form.result == Type::Dec && operands.all(|it| !is_float(it) || it.nature == Nature::Written)
        } else {
            if form.result == Type::Dec {
                for operand in operands.clone() {
                    self.readings.link(operand.node, self.at);
                }
            }
            let makes_fraction =
                matches!(operation.integers, None | Some(Bounds::Power)) && form.result == Type::Dec;
            self.readings.is_decimal(self.at)
                || operands.clone().any(|operand| operand.kind == Kind::DEC)
                || language.is_decimal() && makes_fraction && !operands.any(is_float)
        };
        if !is_decimal {
            return None;
        }
        self.require(LanguageModule::Decimals, Some("arithmetic on decimals"), operation.span);
        for (&argument, param) in arguments.iter().zip(form.argument_types()) {
            self.coerce(argument, Kind::Plain(param), || "the count of places".to_owned());
        }
        self.means(Meaning::Form(form, form.times(arguments.len())));
        Some(Kind::Plain(form.result))
    }

    /// Where plain literals are decimals, makes floats of those that stand beside one.
    pub(super) fn adapt_literals(&mut self, values: &mut [Value<'a>]) {
        if !self.globals.environment.language.is_decimal() || !values.iter().any(is_float) {
            return;
        }
        for value in values {
            if self.plain_literal(*value).is_some() {
                self.convert(*value, Type::F64);
                (value.kind, value.nature) = (Kind::F64, Nature::Written);
            }
        }
    }

    /// Makes a number a decimal, unless it is a float.
    pub(super) fn make_decimal(&mut self, value: Value<'a>) {
        let Some(from) = value.kind.plain().filter(|&ty| ty != Type::Dec) else { return };
        if self.plain_literal(value).is_some() {
            self.rounded_literals.remove(&value.node);
            return self.convert(value, Type::Dec);
        }
        let integer = value.nature.integer().filter(|it| it.origin != Origin::Doubtful);
        let is_sure = integer.is_some_and(|it| it.fits(Type::I64) && it.quotient.is_none());
        if !is_sure && self.readings.nodes[value.node].is_open && self.readings.ask(value.node) {
            return;
        } else if integer.is_some() {
            self.check_quotient(value);
            return self.after(value, After::Widen(from));
        }
        let remedy = match (self.nodes[value.node].syntax, self.body.actions[value.node].meaning) {
            (Syntax::Name, Meaning::Input(_)) if value.nature.integer().is_some() => {
                // A variable that an earlier entry left as an integer.
                return self.convert(value, Type::Dec);
            }
            (Syntax::Name, Meaning::Input(_)) => "make the input a `dec`",
            (_, Meaning::Function(_)) => "give the function `-> dec`",
            _ => "start from a decimal, such as `0.19m` or a parameter `x: dec`",
        };
        let hint = format!("{remedy}; or convert one of them, with `dec(…)` or `f64(…)`");
        self.report(Code::FloatMeetsDecimal, format!("this {from} meets a decimal"), value.span, hint);
    }

    /// Makes a decimal a `to` if that loses nothing, or else gives a hint.
    pub(super) fn leave_decimals(&mut self, value: Value<'a>, to: Type) -> Result<(), String> {
        if self.plain_literal(value).is_some() {
            self.convert(value, to);
        } else if to.is_float() {
            return Err(format!("write the type as `dec`, as in `fn f(x: dec)`, or convert with `{to}(…)`"));
        } else if self.is_typed {
            return Err(rounding_hint(to));
        } else {
            self.after(value, After::Narrow(Type::Dec, to));
        }
        Ok(())
    }
}
