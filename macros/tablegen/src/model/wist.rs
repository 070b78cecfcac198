//! Wist's keywords, numbers, operators and built-in functions, with the code of each form type-checked.

use super::intrinsics::{self, Intrinsic};
use super::language::{Language, distinct};
use super::types::Type;
use super::{choice, family, names, split_list};
use crate::error::{Checked, Locate, Result, lookup, unique};
use crate::schema::Text;
use crate::schema::wist::{
    DecimalsRow, FormRow, FunctionRow, IntegersRow, NumberRow, OperatorRow, WistTable,
};
use crate::table::Table;

const FIXITIES: [&str; 4] = ["prefix", "left", "right", "single"];
const ROLES: [&str; 7] = ["and", "or", "negate", "divide", "remainder", "among", "fallback"];
const FUNCTION_ROLES: [&str; 7] = ["sum", "count", "any", "all", "has", "length", "date"];
/// The roles whose meaning is all in the front end.
const FORMLESS: [&str; 9] = ["and", "or", "among", "fallback", "sum", "count", "any", "all", "has"];
/// The type of decimals, and the function that converts to it.
const DECIMAL: &str = "dec";
const BOUNDS: [&str; 11] = [
    "sum",
    "difference",
    "product",
    "remainder",
    "power",
    "negative",
    "magnitude",
    "least",
    "greatest",
    "between",
    "rounded",
];
/// What an operator that is no word may be made of. The rest is the grammar's own.
const PUNCTUATION: &str = "+-*/%<>=!&|^~?";
/// The function with which results are checked for being finite.
const IS_FINITE: &str = "is_finite";

pub struct Wist {
    /// Each with its module.
    pub keywords: Vec<(String, String)>,
    pub numbers: Vec<Number>,
    pub operators: Vec<Operator>,
    pub functions: Vec<Function>,
    /// An index into `functions`.
    pub is_finite: usize,
    pub decimals: Decimals,
    /// The code of `[integers]` and `[singles]`, by its key.
    pub snippets: Vec<(&'static str, Form)>,
}

pub struct Decimals {
    pub alias: String,
    pub suffix: String,
    /// The index of the function that converts to one.
    pub conversion: usize,
}

pub struct Number {
    pub ty: Type,
    pub alias: String,
    pub suffix: Option<String>,
    /// The index of the function that converts to it.
    pub conversion: usize,
    pub from_f64: Form,
}

#[derive(Clone)]
pub struct Operator {
    pub symbol: String,
    pub doc: String,
    pub module: String,
    pub fixity: &'static str,
    pub precedence: u8,
    pub role: Option<&'static str>,
    pub integers: Option<&'static str>,
    pub forms: Vec<Form>,
}

pub struct Function {
    pub name: String,
    pub doc: String,
    pub module: String,
    /// As written.
    pub params: String,
    pub role: Option<&'static str>,
    pub repeats: bool,
    pub integers: Option<&'static str>,
    pub forms: Vec<Form>,
}

#[derive(Clone)]
pub struct Form {
    pub params: Vec<(String, Type)>,
    pub result: Type,
    pub steps: Vec<Step>,
    pub is_exact: bool,
    pub module: Option<String>,
    /// Code that must give true first, and the kind of trap if it does not.
    pub guard: Option<(Vec<Step>, String)>,
}

#[derive(Clone, PartialEq)]
pub enum Step {
    Param(usize),
    Constant(Type, u128),
    Intrinsic(String),
}

pub fn load(table: &Table, rows: &WistTable, language: &Language, intrinsics: &[Intrinsic]) -> Result<Wist> {
    let order = rows.number.iter().map(|row| Type::read(table, &row.ty));
    let reader = Reader { table, language, intrinsics, order: order.collect::<Result<_>>()? };
    let function_names = rows.function.iter().map(|row| &row.name);
    let DecimalsRow { alias, suffix } = &rows.decimals;
    distinct(
        "function",
        table,
        function_names.chain(rows.number.iter().map(|row| &row.alias)).chain([alias]),
    )?;
    distinct("suffix", table, rows.number.iter().flat_map(|row| &row.suffix).chain([suffix]))?;
    let words = rows.operator.iter().map(|row| &row.symbol).filter(|it| names::check(it.get_ref()).is_ok());
    distinct("keyword", table, rows.keyword.iter().map(|row| &row.name).chain(words))?;

    let mut operators = Vec::new();
    for row in &rows.operator {
        operators.push(reader.operator(row, &operators)?);
    }
    let locations: Vec<_> = rows.operator.iter().map(|row| table.at(&row.symbol)).collect();
    let key = |it: &Operator| format!("{}{} b", if it.fixity == "prefix" { "" } else { "a " }, it.symbol);
    unique("operator", operators.iter().map(key).zip(&locations))?;

    let functions =
        rows.function.iter().map(|row| reader.function(row, &operators)).collect::<Result<Vec<_>>>()?;
    let floats = reader.order.iter().copied().filter(|ty| ty.is_float());
    let is_finite = covering(&functions, IS_FINITE, floats, "bool").at(&table.location(0))?;
    let keywords = rows.keyword.iter().map(|row| {
        names::check(row.name.get_ref()).at(&table.at(&row.name))?;
        Ok((row.name.get_ref().clone(), reader.module(&row.module)?))
    });
    let IntegersRow { fits_f64, fits_f32, is_whole, difference } = &rows.integers;
    let snippets = [
        ("fits_f64", fits_f64, "a", "bool"),
        ("fits_f32", fits_f32, "a", "bool"),
        ("is_whole", is_whole, "b: f64", "bool"),
        ("difference", difference, "a, b: f64", "f64"),
        ("cancelling", &rows.singles.cancelling, "a: f64, b: f64", "f64"),
    ];
    let snippets = snippets.into_iter().map(|(key, code, params, result)| {
        let form = Type::parse("i64").and_then(|ty| reader.form_giving(result, params, ty, code.get_ref()));
        Ok((key, form.at(&table.at(code))?))
    });
    let conversion =
        covering(&functions, DECIMAL, reader.order.iter().copied(), DECIMAL).at(&table.at(alias))?;
    Ok(Wist {
        decimals: Decimals { alias: alias.get_ref().clone(), suffix: suffix.get_ref().clone(), conversion },
        snippets: snippets.collect::<Result<_>>()?,
        keywords: keywords.collect::<Result<_>>()?,
        numbers: rows.number.iter().map(|row| reader.number(row, &functions)).collect::<Result<_>>()?,
        operators,
        functions,
        is_finite,
    })
}

/// The index of the function `name`, which must take each of `types` alone and give `result`.
fn covering(
    functions: &[Function],
    name: &str,
    mut types: impl Iterator<Item = Type>,
    result: &str,
) -> Checked<usize> {
    let index = lookup("function", name, functions.iter().map(|function| function.name.as_str()))?;
    let takes = |form: &Form, ty| {
        matches!(&form.params[..], [(_, only)] if *only == ty) && form.result.name == result
    };
    match types.find(|&ty| !functions[index].forms.iter().any(|form| takes(form, ty))) {
        Some(ty) => Err(format!("the function `{name}` needs a form from {} to {result}", ty.name)),
        None => Ok(index),
    }
}

/// Integers are computed as i64 or as f64, so a row that takes them needs both forms for each count of arguments.
fn check_integers(integers: Option<&str>, forms: &[Form]) -> Checked<()> {
    let has =
        |count: usize, ty: &str| forms.iter().any(|it| it.params.len() == count && it.params[0].1.name == ty);
    let is_covered = |form: &Form| has(form.params.len(), "i64") && has(form.params.len(), "f64");
    match integers.is_none() || forms.iter().all(is_covered) {
        true => Ok(()),
        false => Err("a row with `integers` needs forms for i64 and f64".to_owned()),
    }
}

struct Reader<'a> {
    table: &'a Table,
    language: &'a Language,
    intrinsics: &'a [Intrinsic],
    /// The types of numbers, narrowest first.
    order: Vec<Type>,
}

impl Reader<'_> {
    fn module_index(&self, name: &str) -> Checked<usize> {
        lookup("module", name, self.language.modules.iter().map(|module| module.row.name.as_str()))
    }

    fn module(&self, name: &Text) -> Result<String> {
        self.module_index(name.get_ref()).map(|_| name.get_ref().clone()).at(&self.table.at(name))
    }

    fn number(&self, row: &NumberRow, functions: &[Function]) -> Result<Number> {
        let location = self.table.at(&row.ty);
        let ty = Type::parse(row.ty.get_ref()).at(&location)?;
        let from_f64 =
            Type::parse("f64").and_then(|from| self.form("x", from, row.from_f64.get_ref())).at(&location)?;
        if from_f64.result != ty {
            return Err(location.error(format!("`from_f64` gives {}, not {}", from_f64.result.name, ty.name)));
        }
        Ok(Number {
            ty,
            alias: row.alias.get_ref().clone(),
            suffix: row.suffix.as_ref().map(|suffix| suffix.get_ref().clone()),
            conversion: covering(functions, ty.name, self.order.iter().copied(), ty.name).at(&location)?,
            from_f64,
        })
    }

    fn operator(&self, row: &OperatorRow, above: &[Operator]) -> Result<Operator> {
        let (symbol, location) = (row.symbol.get_ref().clone(), self.table.at(&row.symbol));
        let is_made_of = |allowed: fn(char) -> bool| !symbol.is_empty() && symbol.chars().all(allowed);
        let is_taken = symbol == "=" || ["->", "=>", "//", "/*"].iter().any(|own| symbol.starts_with(own));
        if is_taken || !is_made_of(|c| c.is_ascii_alphabetic()) && !is_made_of(|c| PUNCTUATION.contains(c)) {
            return Err(
                location.error(format!("`{symbol}` must be a word, or a new symbol made of `{PUNCTUATION}`"))
            );
        }
        let (doc, module) = (row.doc.clone(), self.module(&row.module)?);
        let (fixity, role) = (
            choice(self.table, "fixity", &row.fixity, &FIXITIES)?,
            choice(self.table, "role", &row.role, &ROLES)?,
        );
        let integers = choice(self.table, "integers", &row.integers, &BOUNDS)?;
        let is_bare = role.is_none() && integers.is_none() && row.forms.is_empty();
        match (fixity, row.precedence, &row.same_as, &row.assigns) {
            (Some(fixity), Some(precedence), None, None) => {
                if row.forms.is_empty() != role.is_some_and(|role| FORMLESS.contains(&role)) {
                    let message =
                        "an operator has `forms` unless its role is `and`, `or`, `among` or `fallback`";
                    return Err(location.error(message));
                }
                let params = if fixity == "prefix" { "a" } else { "a, b" };
                let forms = self.forms(&row.forms, params)?;
                if forms.iter().any(|form| form.params.len() != split_list(params).len()) {
                    return Err(location.error(format!("a {fixity} operator takes `{params}`")));
                }
                check_integers(integers, &forms).at(&location)?;
                Ok(Operator { symbol, doc, module, fixity, precedence, role, integers, forms })
            }
            (None, None, Some(target), None) | (None, None, None, Some(target)) if is_bare => {
                let fits =
                    |it: &&Operator| row.assigns.is_none() || it.fixity != "prefix" && !it.forms.is_empty();
                let candidates: Vec<&Operator> = above.iter().filter(fits).collect();
                let symbols = candidates.iter().map(|it| it.symbol.as_str());
                let target = candidates[lookup("operator", target.get_ref(), symbols).at(&location)?];
                // Otherwise this spelling would reach an operation that a dialect leaves out.
                let [own, owner] =
                    [&module, &target.module].map(|name| self.module_index(name).at(&location));
                let (own, owner) = (own?, owner?);
                if own != owner && self.language.modules[own].needs & 1 << owner == 0 {
                    return Err(location.error(format!("the module {module} must need {}", target.module)));
                }
                let (fixity, precedence) =
                    if row.assigns.is_some() { ("assign", 0) } else { (target.fixity, target.precedence) };
                Ok(Operator { symbol, doc, module, fixity, precedence, ..target.clone() })
            }
            _ => {
                Err(location
                    .error("an operator has `fixity` and `precedence`, or only `same_as` or `assigns`"))
            }
        }
    }

    fn function(&self, row: &FunctionRow, operators: &[Operator]) -> Result<Function> {
        let location = self.table.at(&row.name);
        names::check(row.name.get_ref()).at(&location)?;
        let (forms, integers) = match &row.same_as {
            Some(_) if !row.forms.is_empty() || row.integers.is_some() => {
                return Err(
                    location.error("a function with `same_as` has no `forms` or `integers` of its own")
                );
            }
            Some(symbol) => {
                let infix: Vec<&Operator> = operators.iter().filter(|it| it.fixity != "prefix").collect();
                let symbols = infix.iter().map(|it| it.symbol.as_str());
                let operator = infix[lookup("operator", symbol.get_ref(), symbols).at(&location)?];
                (operator.forms.clone(), operator.integers)
            }
            None => (
                self.forms(&row.forms, row.params.get_ref())?,
                choice(self.table, "integers", &row.integers, &BOUNDS)?,
            ),
        };
        let can_repeat =
            |form: &Form| form.params.len() == 2 && form.params.iter().all(|it| it.1 == form.result);
        let role = choice(self.table, "role", &row.role, &FUNCTION_ROLES)?;
        if forms.is_empty() != role.is_some_and(|role| FORMLESS.contains(&role)) {
            return Err(location.error("a function needs a form, unless its role takes the place of forms"));
        } else if row.repeats && !forms.iter().all(can_repeat) {
            return Err(location.error("a function that repeats takes two values of the type that it gives"));
        }
        check_integers(integers, &forms).at(&location)?;
        let (name, doc) = (row.name.get_ref().clone(), row.doc.clone());
        let (module, params) = (self.module(&row.module)?, row.params.get_ref().clone());
        Ok(Function { name, doc, module, params, role, repeats: row.repeats, integers, forms })
    }

    fn forms(&self, rows: &[FormRow], params: &str) -> Result<Vec<Form>> {
        let rank = |ty| self.order.iter().position(|number| *number == ty);
        let widens = |from, to| from == to || rank(from).zip(rank(to)).is_some_and(|(from, to)| from < to);
        let mut forms: Vec<Form> = Vec::new();
        for row in rows {
            let location = self.table.at(&row.code);
            for member in family::members(&row.types, &Vec::new()).at(&location)? {
                let ty = member.fill("$T").and_then(|name| Type::parse(&name)).at(&location)?;
                let params = row.params.as_deref().unwrap_or(params);
                let mut form = member
                    .fill(row.code.get_ref())
                    .and_then(|code| self.form(params, ty, &code))
                    .at(&location)?;
                form.is_exact = row.exact;
                form.module = row.module.as_ref().map(|name| self.module(name)).transpose()?;
                form.guard = match (&row.requires, &row.trap) {
                    (None, None) => None,
                    (Some(code), Some(trap)) => {
                        let test = member
                            .fill(code.get_ref())
                            .and_then(|code| self.form_giving("bool", params, ty, &code));
                        Some((test.at(&self.table.at(code))?.steps, trap.get_ref().clone()))
                    }
                    _ => return Err(location.error("`requires` and `trap` go together")),
                };
                let shadows = |earlier: &Form| {
                    !earlier.is_exact
                        && !form.is_exact
                        && earlier.params.len() == form.params.len()
                        && form.params.iter().zip(&earlier.params).all(|(own, other)| widens(own.1, other.1))
                };
                if forms.iter().any(shadows) {
                    return Err(location.error(format!("an earlier form shadows the one for {}", ty.name)));
                }
                forms.push(form);
            }
        }
        Ok(forms)
    }

    /// As `form`, for code that must give the type named `result`.
    fn form_giving(&self, result: &str, params: &str, default: Type, code: &str) -> Checked<Form> {
        let form = self.form(params, default, code)?;
        match form.result.name == result {
            true => Ok(form),
            false => Err(format!("this code gives {}, not {result}", form.result.name)),
        }
    }

    /// Runs `code` on types. A parameter that names no type has `default`.
    fn form(&self, params: &str, default: Type, code: &str) -> Checked<Form> {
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
    if !row.params.iter().map(|param| param.1.or(any)).eq(found.iter().copied().map(Some)) {
        let found: Vec<&str> = found.iter().map(|ty| ty.name).collect();
        return Err(format!("`{}` is {}, but finds ({})", row.name, row.signature, found.join(", ")));
    }
    let result = row.results.first().and_then(|slot| slot.or(any)).filter(|_| row.is_plain() && !row.raw);
    result.ok_or_else(|| format!("`{}` must give a result, take no operands and not be raw", row.name))
}
