//! Selection rules: a pattern, and the instructions that compute it, checked against their rows.

use super::registers::Registers;
use super::rows::{self, Operand, Row};
use crate::error::{Checked, Locate, Location, Result, lookup, refuse, refuse_at};
use crate::model::intrinsics::Intrinsic;
use crate::model::matcher::Matcher;
use crate::model::names::{self, Named};
use crate::model::tree::Pattern;
use crate::model::types::{Class, Type, integer};
use crate::model::{family, split_list};
use crate::schema::target::SelectTable;
use crate::table::Table;

pub struct Scope<'a> {
    pub registers: &'a Registers,
    pub rows: &'a [Row],
    pub intrinsics: &'a [Intrinsic],
    pub traps: &'a [Named],
}

/// A constant expression that a step uses.
pub struct Constant {
    pub expression: Pattern,
    pub ty: Type,
    /// What its value must fit for the rule to match.
    pub fit: Option<Fit>,
}

#[derive(Clone, Copy)]
pub enum Fit {
    Range(i64, i64),
    /// Whatever a row can encode as one of its operands.
    Operand {
        row: usize,
        place: usize,
    },
}

pub struct Rule {
    pub written: String,
    pub location: Location,
    pub matcher: Matcher,
    pub outcome: Outcome,
    pub steps: Vec<Step>,
    pub temporaries: Vec<Class>,
    pub constants: Vec<Constant>,
    pub needs: Vec<usize>,
    /// Whether it holds where vectors are twice as wide.
    pub doubles: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Value,
    /// The result is this variable, as it is.
    Alias(usize),
    /// The last result is true under this condition.
    Condition(usize),
}

pub struct Step {
    pub row: usize,
    pub operands: Vec<Argument>,
}

#[derive(Clone, PartialEq)]
pub enum Argument {
    /// The result with this index.
    Out(usize),
    Variable(usize),
    Temporary(usize),
    /// An index into the rule's constants.
    Constant(usize),
    Condition(usize),
    /// The condition under which a variable is true.
    Truth(usize),
    Trap(String),
    /// Two registers, and two indices into the rule's constants.
    Address {
        base: Option<Box<Argument>>,
        index: Option<Box<Argument>>,
        scale: Option<usize>,
        displacement: Option<usize>,
    },
    Helper(String, Vec<usize>),
}

impl Argument {
    fn uses(&self, variable: usize) -> usize {
        match self {
            Argument::Variable(own) | Argument::Truth(own) => usize::from(*own == variable),
            Argument::Helper(_, values) => values.iter().filter(|&&own| own == variable).count(),
            Argument::Address { base, index, .. } => {
                base.iter().chain(index).map(|it| it.uses(variable)).sum()
            }
            _ => 0,
        }
    }
}

/// The operands that `codegen::select` computes, and how many values each takes.
const HELPERS: [(&str, usize); 7] = [
    ("at", 1),
    ("memory_len", 0),
    ("table_len", 0),
    ("table_base", 0),
    ("fuel", 0),
    ("interrupt", 0),
    ("engine_interrupt", 0),
];

/// Adds the table's rules to those of earlier ones.
pub fn load(table: &Table, scope: &Scope, mut rules: Vec<Rule>) -> Result<Vec<Rule>> {
    let SelectTable { values, conditions } = table.parse()?;
    for (group, is_condition) in
        values.iter().map(|group| (group, false)).chain(conditions.iter().map(|group| (group, true)))
    {
        for text in &group.rules {
            let location = table.at(text);
            for member in family::members(&group.types, &group.each).at(&location)? {
                let written = Vec::from_iter(member.text(table, text)?.split_whitespace()).join(" ");
                let mut rule = parse(written, is_condition, location.clone(), scope).at(&location)?;
                if group.only_doubled {
                    rule.needs.push(Registers::DOUBLED);
                }
                rule.doubles = group.doubles || rule.needs.contains(&Registers::DOUBLED);
                if let Some(earlier) = rules.iter().find(|earlier| earlier.shadows(&rule, scope)) {
                    refuse_at!(
                        location,
                        "`{}` can never match: the rule at {} takes all its cases",
                        rule.written,
                        earlier.location
                    );
                }
                rules.push(rule);
            }
        }
    }
    Ok(rules)
}

impl Rule {
    pub fn is_condition(&self) -> bool {
        matches!(self.outcome, Outcome::Condition(_))
    }

    pub fn is_on_vectors(&self) -> bool {
        let variables = self.matcher.variables.iter().map(|variable| &variable.ty);
        variables.chain(&self.matcher.results).any(|ty| ty.is_wide())
    }

    /// How often its steps name a variable.
    pub fn uses(&self, variable: usize) -> usize {
        self.steps.iter().flat_map(|step| &step.operands).map(|argument| argument.uses(variable)).sum()
    }

    fn shadows(&self, later: &Rule, scope: &Scope) -> bool {
        let may_not_fit = |Constant { expression, ty, fit }: &Constant| match fit {
            _ if matches!(expression, Pattern::Literal(..)) => false,
            Some(Fit::Range(low, _)) => ty.bytes > 4 || *low > i32::MIN.into(),
            Some(Fit::Operand { .. }) => true,
            None => false,
        };
        self.is_condition() == later.is_condition()
            && (self.doubles || !later.doubles)
            && self.needs.iter().all(|feature| later.needs.contains(feature))
            && !self.constants.iter().any(may_not_fit)
            && self.matcher.shadows(&later.matcher, scope.intrinsics)
    }
}

fn parse(written: String, is_condition: bool, location: Location, scope: &Scope) -> Checked<Rule> {
    let (left, right) =
        written.split_once("=>").ok_or("a rule looks like `i32.add(a, b) => add32 out, a, b`")?;
    let matcher = Matcher::parse(left, scope.intrinsics)?;
    let mut texts: Vec<String> = right.split(';').map(|step| step.trim().to_owned()).collect();
    let alias = matcher.variables.iter().position(|variable| variable.name == right.trim());
    let (outcome, in_registers) = match (alias, &matcher.results[..]) {
        (_, [others @ .., last]) if is_condition && last.name == "bool" => {
            (Outcome::Condition(scope.registers.condition(&texts.pop().unwrap_or_default())?), others.len())
        }
        _ if is_condition => refuse!("a condition's pattern gives a bool, as its last result"),
        (Some(variable), [result]) if is_held_alike(*result, matcher.variables[variable].ty) => {
            texts.clear();
            (Outcome::Alias(variable), 0)
        }
        (_, results) => (Outcome::Value, results.len()),
    };
    let rule = Rule {
        written,
        location,
        matcher,
        outcome,
        steps: vec![],
        temporaries: vec![],
        constants: vec![],
        needs: vec![],
        doubles: false,
    };
    let mut reader =
        Reader { scope, rule, names: Vec::new(), defined: vec![false; in_registers], has_flags: false };
    texts.iter().try_for_each(|text| reader.step(text))?;
    if let Some(missing) = reader.defined.iter().position(|is_defined| !is_defined) {
        refuse!("this rule must define `{}`", result_name(missing));
    } else if is_condition && !reader.has_flags {
        refuse!("no instruction of this condition sets the flags");
    }
    Ok(reader.rule)
}

fn is_held_alike(a: Type, b: Type) -> bool {
    (a.class, a.is_wide()) == (b.class, b.is_wide())
}

/// `out`, `out2`, `out3` and so on.
fn result_name(index: usize) -> String {
    if index == 0 { "out".to_owned() } else { format!("out{}", index + 1) }
}

fn result_index(name: &str) -> Option<usize> {
    match name.strip_prefix("out")? {
        "" => Some(0),
        number => number.parse::<usize>().ok()?.checked_sub(1),
    }
}

struct Reader<'a> {
    scope: &'a Scope<'a>,
    rule: Rule,
    /// The name of each temporary.
    names: Vec<String>,
    /// For each result that goes to a register, whether a step has defined it.
    defined: Vec<bool>,
    has_flags: bool,
}

impl Reader<'_> {
    fn step(&mut self, text: &str) -> Checked<()> {
        let (index, texts) = rows::usable_step(text, self.scope.rows)?;
        let (row, name) = (&self.scope.rows[index], &self.scope.rows[index].name);
        // Sources are read first, so that none can name what this step defines.
        let mut operands = vec![Argument::Out(0); texts.len()];
        let mut places = Vec::from_iter(0..texts.len());
        places.sort_by_key(|&place| row.operands[place].role != "use");
        for place in places {
            let argument = match &row.operands[place] {
                Operand { role: "use", .. } => self.source(texts[place], index, place),
                operand => self.definition(texts[place], operand),
            };
            operands[place] =
                argument.map_err(|cause| format!("operand {} of `{name}`: {cause}", place + 1))?;
        }
        // What stands in for an untied row may set no flags.
        self.has_flags = row.untied.is_none() && (self.has_flags || matches!(row.flags, "write" | "modify"));
        self.rule.needs.extend(&row.needs);
        self.rule.steps.push(Step { row: index, operands });
        Ok(())
    }

    fn variable(&self, name: &str) -> Checked<usize> {
        lookup("variable", name, self.rule.matcher.variables.iter().map(|variable| variable.name.as_str()))
    }

    fn definition(&mut self, text: &str, operand: &Operand) -> Checked<Argument> {
        let class = operand.class.ok_or("it is no register")?;
        if let Some(index) = result_index(text) {
            let is_defined =
                self.defined.get_mut(index).ok_or_else(|| format!("no result is left to be `{text}`"))?;
            if !std::mem::replace(is_defined, true) {
                return self.register(text, operand.class);
            }
        }
        if result_index(text).is_some()
            || self.variable(text).is_ok()
            || text != "_" && self.names.iter().any(|name| name == text)
        {
            refuse!("`{text}` is already defined");
        }
        self.names.push(text.to_owned());
        self.rule.temporaries.push(class);
        Ok(Argument::Temporary(self.names.len() - 1))
    }

    fn register(&self, text: &str, wanted: Option<Class>) -> Checked<Argument> {
        let temporary = self.names.iter().position(|name| name == text && text != "_");
        let result = result_index(text).filter(|&index| self.defined.get(index) == Some(&true));
        let (argument, class) = if let Some(index) = temporary {
            (Argument::Temporary(index), self.rule.temporaries[index])
        } else if let Some(index) = result {
            (Argument::Out(index), self.rule.matcher.results[index].class)
        } else {
            let index = self.variable(text)?;
            (Argument::Variable(index), self.rule.matcher.variables[index].ty.class)
        };
        if wanted != Some(class) {
            refuse!("`{text}` is not in the class of register that it takes");
        }
        Ok(argument)
    }

    /// `None` if the text names a register. `class` is that of the register which may hold the constant.
    fn constant(&mut self, text: &str, fit: Option<Fit>, class: Option<Class>) -> Checked<Option<usize>> {
        let (matcher, intrinsics) = (&self.rule.matcher, self.scope.intrinsics);
        let (expression, ty) = if text.contains('(') {
            let (expression, ty) = matcher.reader(intrinsics).value(text)?;
            let ty = ty.filter(|_| matcher.is_constant(&expression, intrinsics));
            (expression, ty.ok_or_else(|| format!("`{text}` is not constant"))?)
        } else if let Some((ty, literal)) = text.split_once(':').or(integer(text).map(|_| ("i64", text))) {
            let ty = Type::parse(ty)?;
            (Pattern::Literal(ty, ty.wide_literal(literal)?), ty)
        } else if let Some(index) =
            self.variable(text).ok().filter(|&index| matcher.variables[index].is_constant)
        {
            (Pattern::Variable(index), matcher.variables[index].ty)
        } else {
            return Ok(None);
        };
        if ty.is_wide() && class != Some(Class::Vector) {
            refuse!("`{text}` is a {}, which only a vector register can hold", ty.name);
        }
        self.rule.constants.push(Constant { expression, ty, fit });
        Ok(Some(self.rule.constants.len() - 1))
    }

    fn source(&mut self, text: &str, row: usize, place: usize) -> Checked<Argument> {
        let operand = &self.scope.rows[row].operands[place];
        let allowed =
            |is_allowed: bool| if is_allowed { Ok(()) } else { Err(format!("it does not take `{text}`")) };
        if operand.condition {
            return match text.strip_prefix('?') {
                Some(name) => {
                    let index = self.variable(name)?;
                    allowed(self.rule.matcher.variables[index].ty.name == "bool")?;
                    Ok(Argument::Truth(index))
                }
                None if self.has_flags => self.scope.registers.condition(text).map(Argument::Condition),
                None => Err("no earlier instruction has set the flags".into()),
            };
        } else if operand.trap {
            return names::find("trap", text, self.scope.traps).map(|_| Argument::Trap(text.to_owned()));
        } else if let Some((name, list)) =
            text.strip_prefix('@').and_then(|call| call.strip_suffix(')')?.split_once('('))
        {
            let (_, count) = HELPERS[lookup("helper", name, HELPERS.iter().map(|helper| helper.0))?];
            let values: Vec<usize> =
                split_list(list).iter().map(|name| self.variable(name)).collect::<Checked<_>>()?;
            allowed(operand.memory.is_some() && values.len() == count)?;
            return Ok(Argument::Helper(name.to_owned(), values));
        } else if let Some(sum) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            allowed(operand.memory.is_some())?;
            return self.address(sum);
        }
        let fit =
            |(low, high)| if operand.is_sparse { Fit::Operand { row, place } } else { Fit::Range(low, high) };
        let fit = operand.immediate.filter(|_| operand.class.is_none()).map(fit);
        match self.constant(text, fit, operand.class)? {
            Some(index) => allowed(operand.class.is_some() || operand.immediate.is_some())
                .map(|()| Argument::Constant(index)),
            None => self.register(text, operand.class),
        }
    }

    fn address(&mut self, sum: &str) -> Checked<Argument> {
        const DISPLACEMENTS: Fit = Fit::Range(i32::MIN as i64, i32::MAX as i64);
        let (mut base, mut index, mut scale, mut displacement) = (None, None, None, None);
        for term in sum.split(" + ").map(str::trim) {
            let is_repeated = if let Some((name, factor)) = term.split_once('*') {
                scale = Some(self.constant(factor, None, None)?.ok_or("a scale is a constant")?);
                index.replace(self.register(name, Some(Class::General))?.into()).is_some()
            } else if let Some(constant) = self.constant(term, Some(DISPLACEMENTS), None)? {
                displacement.replace(constant).is_some()
            } else {
                let part = if base.is_none() { &mut base } else { &mut index };
                part.replace(self.register(term, Some(Class::General))?.into()).is_some()
            };
            if is_repeated {
                refuse!("an address has at most a base, a scaled index and a displacement");
            }
        }
        Ok(Argument::Address { base, index, scale, displacement })
    }
}
