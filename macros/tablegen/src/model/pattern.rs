//! The patterns that rewrite and selection rules match SSA with.
//!
//! A pattern is an intrinsic applied to patterns, as in `i32.add(x, #c)`. A plain name matches any value, a
//! `#name` any constant, and a literal that constant. A name that stands twice matches the same value twice.
//! An intrinsic over `any` names its type, as in `select:i32(a, b, c)`. A guard, after `if`, is a bool
//! expression of the same form over the pattern's constants.
//!
//! An intrinsic's immediates come before its operands, as i32 constants: `i32.byte(0, a)` or `i32.byte(#n, a)`. Those of
//! a load or store may be left out.

use super::intrinsics::{self, Intrinsic, Meaning};
use super::tree::{Application, Pattern, Variable};
use super::types::Type;
use super::{product, split_list};
use crate::error::{Checked, lookup};

/// The left side of a rule.
pub struct Matcher {
    pub pattern: Pattern,
    /// The types of all the root's results.
    pub results: Vec<Type>,
    pub variables: Vec<Variable>,
    pub guard: Option<Pattern>,
}

impl Matcher {
    /// Reads `PATTERN` or `PATTERN if GUARD`.
    pub fn parse(text: &str, intrinsics: &[Intrinsic]) -> Checked<Matcher> {
        let (pattern, guard) =
            text.split_once(" if ").map_or((text, None), |(pattern, guard)| (pattern, Some(guard)));
        let mut reader = Reader { intrinsics, variables: Vec::new(), binds: true };
        let (pattern, results) = reader.application(pattern.trim())?;

        let mut matcher = Matcher { pattern, results, variables: reader.variables, guard: None };
        if let Some(guard) = guard {
            if guard.contains(['=', '<', '>']) {
                return Err("a guard is written with intrinsics, as in `i64.eq(c, 0)`".into());
            }
            let guard = matcher.expression(guard, Type::parse("bool")?, intrinsics)?;
            if !matcher.is_constant(&guard, intrinsics) {
                return Err("a guard may only compute on constants".into());
            }
            matcher.guard = Some(guard);
        }
        Ok(matcher)
    }

    /// Reads an expression of type `ty` over this rule's variables.
    pub fn expression(&self, text: &str, ty: Type, intrinsics: &[Intrinsic]) -> Checked<Pattern> {
        Reader { intrinsics, variables: self.variables.clone(), binds: false }.operand(text.trim(), ty)
    }

    /// Reads an application over this rule's variables, and gives its type too.
    pub fn application(&self, text: &str, intrinsics: &[Intrinsic]) -> Checked<(Pattern, Option<Type>)> {
        let (pattern, results) = self.any_application(text, intrinsics)?;
        Ok((pattern, only_result(text, &results)?))
    }

    /// As [`Matcher::application`], for one that may have several results.
    pub fn any_application(&self, text: &str, intrinsics: &[Intrinsic]) -> Checked<(Pattern, Vec<Type>)> {
        Reader { intrinsics, variables: self.variables.clone(), binds: false }.application(text.trim())
    }

    /// Whether an expression can be evaluated when the rule matches.
    pub fn is_constant(&self, expression: &Pattern, intrinsics: &[Intrinsic]) -> bool {
        expression.is_constant(&self.variables, intrinsics)
    }

    /// The intrinsic at the pattern's root.
    pub fn root(&self) -> usize {
        let Pattern::Apply(Application { id, .. }) = self.pattern else {
            unreachable!("a pattern is parsed as an application")
        };
        id
    }

    /// Whether it matches its root whatever the operands are. It may still ask for certain immediates.
    pub fn takes_any_operands(&self) -> bool {
        let is_free = |operand: &Pattern| {
            matches!(operand, Pattern::Variable(index) if !self.variables[*index].is_constant)
                && self.pattern.count(operand) == 1
        };
        matches!(&self.pattern, Pattern::Apply(root) if root.operands.iter().all(is_free))
    }

    /// The pattern, and its forms with commutative operands exchanged. A constant is sought on the right
    /// only, where simplification puts it.
    pub fn variants(&self, intrinsics: &[Intrinsic]) -> Vec<Pattern> {
        self.variants_of(&self.pattern, intrinsics)
    }

    fn variants_of(&self, pattern: &Pattern, intrinsics: &[Intrinsic]) -> Vec<Pattern> {
        let Pattern::Apply(application @ Application { id, operands, .. }) = pattern else {
            return vec![pattern.clone()];
        };
        let mut lists = vec![Vec::new()];
        for operand in operands {
            lists = product(&lists, &self.variants_of(operand, intrinsics));
        }
        let is_lone =
            |operand: &Pattern| matches!(operand, Pattern::Variable(_)) && self.pattern.count(operand) == 1;
        let is_constant = |operand: &Pattern| {
            !matches!(operand, Pattern::Apply(..)) && self.is_constant(operand, intrinsics)
        };
        if intrinsics[*id].commutative
            && operands[0] != operands[1]
            && !operands.iter().all(is_lone)
            && !operands.iter().any(is_constant)
        {
            lists.extend(lists.clone().into_iter().map(|list| list.into_iter().rev().collect()));
        }
        lists
            .into_iter()
            .map(|operands| Pattern::Apply(Application { operands, ..application.clone() }))
            .collect()
    }

    /// Whether this rule, tried first, leaves nothing for `later` to match.
    pub fn shadows(&self, later: &Matcher, intrinsics: &[Intrinsic]) -> bool {
        self.root() == later.root()
            && self.variants(intrinsics).iter().any(|variant| {
                let mut bound = vec![None; self.variables.len()];
                self.covers(variant, later, &later.pattern, &mut bound)
                    && self.guard.as_ref().is_none_or(|guard| {
                        later
                            .guard
                            .as_ref()
                            .is_some_and(|theirs| self.covers(guard, later, theirs, &mut bound))
                    })
            })
    }

    fn covers<'a>(
        &self,
        own: &Pattern,
        other: &Matcher,
        theirs: &'a Pattern,
        bound: &mut [Option<&'a Pattern>],
    ) -> bool {
        match (own, theirs) {
            (Pattern::Variable(index), _) => {
                let is_constant = match theirs {
                    Pattern::Variable(index) => other.variables[*index].is_constant,
                    _ => matches!(theirs, Pattern::Literal(..)),
                };
                (is_constant || !self.variables[*index].is_constant)
                    && *bound[*index].get_or_insert(theirs) == theirs
            }
            (Pattern::Apply(own), Pattern::Apply(theirs)) => {
                let immediates = own.immediates.iter().zip(&theirs.immediates);
                let mut parts = immediates.chain(own.operands.iter().zip(&theirs.operands));
                (own.id, own.any) == (theirs.id, theirs.any)
                    && own.immediates.len() <= theirs.immediates.len()
                    && parts.all(|(own, theirs)| self.covers(own, other, theirs, bound))
            }
            _ => own == theirs,
        }
    }
}

impl Pattern {
    fn is_constant(&self, variables: &[Variable], intrinsics: &[Intrinsic]) -> bool {
        match self {
            Pattern::Variable(index) => variables[*index].is_constant,
            Pattern::Literal(..) => true,
            Pattern::Apply(Application { id, operands, .. }) => {
                matches!(intrinsics[*id].meaning, Meaning::Eval(..))
                    && intrinsics[*id].results.len() == 1
                    && operands.iter().all(|operand| operand.is_constant(variables, intrinsics))
            }
        }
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

/// An expression of the type `wanted` over these variables.
pub fn expression(
    text: &str,
    wanted: Type,
    variables: Vec<Variable>,
    intrinsics: &[Intrinsic],
) -> Checked<Pattern> {
    Reader { intrinsics, variables, binds: false }.operand(text.trim(), wanted)
}

/// An application over these variables, and the type of the one value that it gives.
pub fn application(
    text: &str,
    variables: Vec<Variable>,
    intrinsics: &[Intrinsic],
) -> Checked<(Pattern, Type)> {
    let (pattern, results) = Reader { intrinsics, variables, binds: false }.application(text.trim())?;
    Ok((pattern, only_result(text, &results)?.ok_or_else(|| format!("`{text}` gives no value"))?))
}

fn only_result(text: &str, results: &[Type]) -> Checked<Option<Type>> {
    match results {
        [_, _, ..] => Err(format!("`{text}` has several results, so it cannot stand for one value")),
        _ => Ok(results.first().copied()),
    }
}

struct Reader<'a> {
    intrinsics: &'a [Intrinsic],
    variables: Vec<Variable>,
    /// Whether a new name makes a new variable.
    binds: bool,
}

impl Reader<'_> {
    fn application(&mut self, text: &str) -> Checked<(Pattern, Vec<Type>)> {
        let parts = text.strip_suffix(')').and_then(|text| text.split_once('('));
        let (name, operands) =
            parts.ok_or_else(|| format!("`{text}` is not of the form `intrinsic(operands)`"))?;
        let (name, any) = name
            .split_once(':')
            .map_or(Ok((name, None)), |(name, ty)| Type::parse(ty).map(|ty| (name, Some(ty))))?;
        let (id, operands) = (intrinsics::find(name, self.intrinsics)?, split_list(operands));
        let row = &self.intrinsics[id];
        let (count, immediate_count) = (row.params.len(), row.immediates().count());
        if operands.len() == count && immediate_count > 0 && row.meaning.expression().is_some() {
            let names =
                Vec::from_iter(row.immediates().map(|place| format!("#{}", row.operands[place].name)));
            let names = names.join(", ");
            return Err(format!(
                "`{name}` depends on its immediates; list them first, as in `{name}({names}, …)`"
            ));
        } else if operands.len() != count && operands.len() != immediate_count + count {
            let first =
                if immediate_count > 0 { format!("{immediate_count} immediates and ") } else { "".into() };
            return Err(format!("`{name}` takes {first}{count} operands, not {}", operands.len()));
        }
        let resolve =
            |slot: Option<Type>| slot.or(any).ok_or_else(|| format!("name the type, as in `{name}:i32(…)`"));
        let (immediates, operands) = operands.split_at(operands.len() - count);
        let immediates = immediates.iter().map(|text| self.immediate(text)).collect::<Checked<_>>()?;
        let operands =
            operands.iter().zip(&row.params).map(|(text, param)| self.operand(text, resolve(param.1)?));
        let operands = operands.collect::<Checked<_>>()?;
        let results = row.results.iter().copied().map(resolve).collect::<Checked<_>>()?;
        Ok((Pattern::Apply(Application { id, any, immediates, operands }), results))
    }

    fn immediate(&mut self, text: &str) -> Checked<Pattern> {
        match self.operand(text, Type::parse("i32")?)? {
            Pattern::Apply(_) if self.binds => {
                Err(format!("a pattern's immediate is a literal or a `#name`, not `{text}`"))
            }
            immediate if immediate.is_constant(&self.variables, self.intrinsics) => Ok(immediate),
            _ => Err(format!("`{text}` is an immediate, so it must be constant, as a `#name` is")),
        }
    }

    fn operand(&mut self, text: &str, wanted: Type) -> Checked<Pattern> {
        let mismatch = |found: &str| format!("`{text}` is {found}, but {} is needed here", wanted.name);
        if text.contains('(') {
            let (pattern, results) = self.application(text)?;
            let ty = only_result(text, &results)?;
            return if ty == Some(wanted) {
                Ok(pattern)
            } else {
                Err(mismatch(ty.map_or("no value", |ty| ty.name)))
            };
        }
        let name = text.strip_prefix('#').unwrap_or(text);
        match wanted.wide_literal(text) {
            Ok(bits) => return Ok(Pattern::Literal(wanted, bits)),
            Err(error)
                if !name.starts_with(|c: char| c.is_lowercase())
                    || !name.chars().all(|c| c.is_alphanumeric() || c == '_') =>
            {
                return Err(error);
            }
            Err(_) => {}
        }
        if self.binds && self.variables.iter().all(|variable| variable.name != name) {
            self.variables.push(Variable { name: name.to_owned(), ty: wanted, is_constant: name != text });
        }
        let index = lookup("variable", name, self.variables.iter().map(|variable| variable.name.as_str()))?;
        let found = self.variables[index].ty;
        if found == wanted { Ok(Pattern::Variable(index)) } else { Err(mismatch(found.name)) }
    }
}
