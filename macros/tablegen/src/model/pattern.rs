//! The patterns that rewrite and selection rules match SSA with.
//!
//! A pattern is an intrinsic applied to patterns, as in `i32.add(x, #c)`. A plain name matches any value, a
//! `#name` any constant, and a literal that constant. A name that stands twice matches the same value twice.
//! An intrinsic over `any` names its type, as in `select:i32(a, b, c)`. A guard, after `if`, is a bool
//! expression of the same form over the pattern's constants.
//!
//! An intrinsic's immediates come before its operands, as i32 constants: `i32.byte(0, a)` or `i32.byte(#n, a)`. Those
//! of a load or store may be left out.

use super::intrinsics::{self, Intrinsic};
use super::split_list;
use super::tree::{Application, Pattern, Variable};
use super::types::Type;
use crate::error::{Checked, lookup, refuse};

impl Pattern {
    /// Whether it can be evaluated when a rule matches.
    pub fn is_constant(&self, variables: &[Variable], intrinsics: &[Intrinsic]) -> bool {
        match self {
            Pattern::Variable(index) => variables[*index].is_constant,
            Pattern::Literal(..) => true,
            Pattern::Apply(Application { id, operands, .. }) => {
                intrinsics[*id].eval().is_some()
                    && intrinsics[*id].results.len() == 1
                    && operands.iter().all(|operand| operand.is_constant(variables, intrinsics))
            }
        }
    }

    /// The first intrinsic that it applies, from the root down, for which `test` holds.
    pub fn find_row<'a>(&self, all: &'a [Intrinsic], test: fn(&Intrinsic) -> bool) -> Option<&'a Intrinsic> {
        let Pattern::Apply(Application { id, operands, .. }) = self else { return None };
        if test(&all[*id]) { Some(&all[*id]) } else { operands.iter().find_map(|it| it.find_row(all, test)) }
    }

    /// How often `part` stands in this pattern.
    pub fn count(&self, part: &Pattern) -> usize {
        match self {
            Pattern::Apply(Application { immediates, operands, .. }) if self != part => {
                immediates.iter().chain(operands).map(|operand| operand.count(part)).sum()
            }
            _ => usize::from(self == part),
        }
    }
}

/// Reads patterns, and the expressions of the same form that guards, results and rows hold.
pub struct Reader<'a> {
    intrinsics: &'a [Intrinsic],
    pub variables: Vec<Variable>,
    /// Whether a new name makes a new variable.
    binds: bool,
}

impl<'a> Reader<'a> {
    /// For a pattern, whose names become its variables.
    pub fn binding(intrinsics: &'a [Intrinsic]) -> Reader<'a> {
        Reader { intrinsics, variables: Vec::new(), binds: true }
    }

    /// For expressions, which can name only these variables.
    pub fn over(variables: Vec<Variable>, intrinsics: &'a [Intrinsic]) -> Reader<'a> {
        Reader { intrinsics, variables, binds: false }
    }

    /// An application with at most one result, and the type of that.
    pub fn value(&mut self, text: &str) -> Checked<(Pattern, Option<Type>)> {
        let (pattern, results) = self.application(text)?;
        if results.len() > 1 {
            refuse!("`{text}` has several results, so it cannot stand for one value");
        }
        Ok((pattern, results.first().copied()))
    }

    /// An application, and the types of its results.
    pub fn application(&mut self, text: &str) -> Checked<(Pattern, Vec<Type>)> {
        let text = text.trim();
        let parts = text.strip_suffix(')').and_then(|text| text.split_once('('));
        let (name, operands) =
            parts.ok_or_else(|| format!("`{text}` is not of the form `intrinsic(operands)`"))?;
        let (name, any) = match name.split_once(':') {
            Some((name, ty)) => (name, Some(Type::parse(ty)?)),
            None => (name, None),
        };
        let (id, operands) = (intrinsics::find(name, self.intrinsics)?, split_list(operands));
        let row = &self.intrinsics[id];
        let (count, immediate_count) = (row.params.len(), row.immediates().count());
        if operands.len() == count && immediate_count > 0 && row.code().is_some() {
            let names =
                Vec::from_iter(row.immediates().map(|place| format!("#{}", row.operands[place].name)));
            let names = names.join(", ");
            refuse!("`{name}` depends on its immediates; list them first, as in `{name}({names}, …)`");
        } else if operands.len() != count && operands.len() != immediate_count + count {
            let first =
                if immediate_count > 0 { format!("{immediate_count} immediates and ") } else { "".into() };
            refuse!("`{name}` takes {first}{count} operands, not {}", operands.len());
        }
        let resolve =
            |slot: Option<Type>| slot.or(any).ok_or_else(|| format!("name the type, as in `{name}:i32(…)`"));
        let (immediates, operands) = operands.split_at(operands.len() - count);
        let immediates = immediates.iter().map(|text| self.immediate(text)).collect::<Checked<_>>()?;
        let operands =
            operands.iter().zip(&row.params).map(|(text, param)| self.expression(text, resolve(param.1)?));
        let operands = operands.collect::<Checked<_>>()?;
        let results = row.results.iter().copied().map(resolve).collect::<Checked<_>>()?;
        Ok((Pattern::Apply(Application { id, any, immediates, operands }), results))
    }

    fn immediate(&mut self, text: &str) -> Checked<Pattern> {
        match self.expression(text, Type::parse("i32")?)? {
            Pattern::Apply(_) if self.binds => {
                Err(format!("a pattern's immediate is a literal or a `#name`, not `{text}`"))
            }
            immediate if immediate.is_constant(&self.variables, self.intrinsics) => Ok(immediate),
            _ => Err(format!("`{text}` is an immediate, so it must be constant, as a `#name` is")),
        }
    }

    /// An application, a literal or a variable of the type `wanted`.
    pub fn expression(&mut self, text: &str, wanted: Type) -> Checked<Pattern> {
        let text = text.trim();
        let mismatch = |found: &str| format!("`{text}` is {found}, but {} is needed here", wanted.name);
        if text.contains('(') {
            return match self.value(text)? {
                (pattern, Some(ty)) if ty == wanted => Ok(pattern),
                (_, ty) => Err(mismatch(ty.map_or("no value", |ty| ty.name))),
            };
        }
        let name = text.strip_prefix('#').unwrap_or(text);
        let is_name =
            name.starts_with(char::is_lowercase) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let literal = wanted.wide_literal(text);
        if literal.is_ok() || !is_name {
            return Ok(Pattern::Literal(wanted, literal?));
        }
        if self.binds && self.variables.iter().all(|variable| variable.name != name) {
            self.variables.push(Variable { name: name.to_owned(), ty: wanted, is_constant: name != text });
        }
        let index = lookup("variable", name, self.variables.iter().map(|variable| variable.name.as_str()))?;
        let found = self.variables[index].ty;
        if found == wanted { Ok(Pattern::Variable(index)) } else { Err(mismatch(found.name)) }
    }
}
