//! The forms of Wist's operators and functions: stack code for some types of operands, checked by running it on types.

use crate::error::{Checked, Locate, Result, refuse, refuse_at};
use crate::model::family::{self, Member};
use crate::model::intrinsics::{self, Intrinsic};
use crate::model::language::Language;
use crate::model::names::{self, Named};
use crate::model::split_list;
use crate::model::types::Type;
use crate::schema::Text;
use crate::schema::wist::FormRow;
use crate::table::Table;

#[derive(Clone)]
pub struct Form {
    pub params: Vec<(String, Type)>,
    pub result: Type,
    pub steps: Vec<Step>,
    pub is_exact: bool,
    pub module: Option<String>,
    pub guard: Option<Guard>,
}

/// Code that must give true first, and the kind of trap if it does not.
#[derive(Clone)]
pub struct Guard {
    pub test: Vec<Step>,
    pub trap: String,
}

#[derive(Clone, PartialEq)]
pub enum Step {
    Param(usize),
    Constant(Type, u128),
    Intrinsic(String),
}

impl Form {
    /// Code that opens with its parameters in order, and never names them again, finds them on the stack. This is the
    /// rest of such code.
    pub fn steps_in_place(&self) -> Option<&[Step]> {
        let opening = Vec::from_iter((0..self.params.len()).map(Step::Param));
        let rest = self.steps.strip_prefix(&opening[..])?;
        (self.guard.is_none() && !rest.iter().any(|step| matches!(step, Step::Param(_)))).then_some(rest)
    }
}

/// What the rows of `wist.toml` can name.
pub(super) struct Reader<'a> {
    pub table: &'a Table,
    pub language: &'a Language,
    pub intrinsics: &'a [Intrinsic],
    pub traps: &'a [Named],
    /// The types of numbers, narrowest first.
    pub order: Vec<Type>,
}

impl Reader<'_> {
    pub fn module(&self, name: &Text) -> Result<String> {
        self.table.read(name, |name| self.language.module(name))?;
        Ok(name.to_string())
    }

    /// `params` are those of a form that lists none of its own.
    pub fn forms(&self, rows: &[FormRow], params: &str) -> Result<Vec<Form>> {
        let mut forms: Vec<Form> = Vec::new();
        for row in rows {
            let (location, params) = (self.table.at(&row.code), row.params.as_deref().unwrap_or(params));
            for member in family::members(&row.types, &[]).at(&location)? {
                let ty = member.fill("$T").and_then(|name| Type::parse(&name)).at(&location)?;
                let mut form = member.read(self.table, &row.code, |code| self.form(params, ty, code))?;
                form.is_exact = row.exact;
                form.module = row.module.as_ref().map(|name| self.module(name)).transpose()?;
                form.guard = self.guard(row, &member, params, ty)?;
                if forms.iter().any(|earlier| self.shadows(earlier, &form)) {
                    refuse_at!(location, "an earlier form shadows the one for {}", ty.name);
                }
                forms.push(form);
            }
        }
        Ok(forms)
    }

    fn guard(&self, row: &FormRow, member: &Member, params: &str, ty: Type) -> Result<Option<Guard>> {
        match (&row.requires, &row.trap) {
            (None, None) => Ok(None),
            (Some(code), Some(trap)) => {
                let test =
                    member.read(self.table, code, |code| self.form_giving("bool", params, ty, code))?;
                self.table.read(trap, |kind| names::find("trap", kind, self.traps))?;
                Ok(Some(Guard { test: test.steps, trap: trap.to_string() }))
            }
            _ => Err(self.table.at(&row.code).error("`requires` and `trap` go together")),
        }
    }

    /// Whether all arguments that fit `later` widen to those of `earlier`, which is tried first.
    fn shadows(&self, earlier: &Form, later: &Form) -> bool {
        let rank = |ty| self.order.iter().position(|number| *number == ty);
        let widens = |from, to| from == to || rank(from).zip(rank(to)).is_some_and(|(from, to)| from < to);
        !earlier.is_exact
            && !later.is_exact
            && earlier.params.len() == later.params.len()
            && later.params.iter().zip(&earlier.params).all(|(&(_, from), &(_, to))| widens(from, to))
    }

    /// As `form`, for code that must give the type named `result`.
    pub fn form_giving(&self, result: &str, params: &str, default: Type, code: &str) -> Checked<Form> {
        let form = self.form(params, default, code)?;
        if form.result.name != result {
            refuse!("this code gives {}, not {result}", form.result.name);
        }
        Ok(form)
    }

    /// Runs `code` on types. A parameter that names no type has `default`.
    pub fn form(&self, params: &str, default: Type, code: &str) -> Checked<Form> {
        let params = split_list(params).into_iter().map(|param| match param.split_once(':') {
            Some((name, ty)) => Ok((name.trim().to_owned(), Type::parse(ty.trim())?)),
            None => Ok((param.to_owned(), default)),
        });
        let params = params.collect::<Checked<Vec<_>>>()?;
        let (mut stack, mut steps) = (Vec::new(), Vec::new());
        for item in code.split_whitespace() {
            let (step, ty) = if let Some(index) = params.iter().position(|param| param.0 == item) {
                (Step::Param(index), params[index].1)
            } else if let Some((ty, literal)) = item.split_once(':') {
                let ty = Type::parse(ty)?;
                (Step::Constant(ty, ty.wide_literal(literal)?), ty)
            } else {
                let row = &self.intrinsics[intrinsics::find(item, self.intrinsics)?];
                (Step::Intrinsic(row.name.clone()), apply(row, &mut stack)?)
            };
            steps.push(step);
            stack.push(ty);
        }
        match stack[..] {
            [result] => Ok(Form { params, result, steps, is_exact: false, module: None, guard: None }),
            _ => Err(format!("`{code}` leaves {} values, not one", stack.len())),
        }
    }
}

/// Pops an intrinsic's arguments, and gives its result.
fn apply(row: &Intrinsic, stack: &mut Vec<Type>) -> Checked<Type> {
    let found = stack.split_off(stack.len().saturating_sub(row.params.len()));
    let any = found.first().copied();
    if !row.param_types().map(|slot| slot.or(any)).eq(found.iter().copied().map(Some)) {
        let found: Vec<&str> = found.iter().map(|ty| ty.name).collect();
        refuse!("`{}` is {}, but finds ({})", row.name, row.signature, found.join(", "));
    }
    let result = row.results.first().and_then(|slot| slot.or(any)).filter(|_| row.is_plain() && !row.raw);
    result.ok_or_else(|| format!("`{}` must give a result, take no operands and not be raw", row.name))
}
