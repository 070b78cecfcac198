//! The left side of a rewrite or selection rule: a pattern and its guard, the forms that it takes, and what it shadows.

use super::intrinsics::Intrinsic;
use super::pattern::Reader;
use super::product;
use super::tree::{Application, Pattern, Variable};
use super::types::Type;
use crate::error::{Checked, refuse};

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
        let mut reader = Reader::binding(intrinsics);
        let (pattern, results) = reader.application(pattern)?;
        let mut matcher = Matcher { pattern, results, variables: reader.variables, guard: None };
        if let Some(guard) = guard {
            if guard.contains(['=', '<', '>']) {
                refuse!("a guard is written with intrinsics, as in `i64.eq(c, 0)`");
            }
            let guard = matcher.reader(intrinsics).expression(guard, Type::parse("bool")?)?;
            if !matcher.is_constant(&guard, intrinsics) {
                refuse!("a guard may only compute on constants");
            }
            matcher.guard = Some(guard);
        }
        Ok(matcher)
    }

    /// A reader of expressions over this rule's variables.
    pub fn reader<'a>(&self, intrinsics: &'a [Intrinsic]) -> Reader<'a> {
        Reader::over(self.variables.clone(), intrinsics)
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
        matches!(&self.pattern, Pattern::Apply(root) if root.operands.iter().all(|it| self.is_free(it)))
    }

    /// Whether this part of the pattern matches any value: it is a variable that is no constant, and stands once.
    pub fn is_free(&self, part: &Pattern) -> bool {
        matches!(part, Pattern::Variable(index) if !self.variables[*index].is_constant)
            && self.pattern.count(part) == 1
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
        let covers_later = |variant: &Pattern| {
            let mut bound = vec![None; self.variables.len()];
            self.covers(variant, later, &later.pattern, &mut bound)
                && match (&self.guard, &later.guard) {
                    (Some(own), Some(theirs)) => self.covers(own, later, theirs, &mut bound),
                    (own, _) => own.is_none(),
                }
        };
        self.root() == later.root() && self.variants(intrinsics).iter().any(covers_later)
    }

    /// Whether `own` matches all that `theirs`, a part of `other`, does. `bound` has the part for which each
    /// variable stands so far.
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
