//! Wist's keywords, numbers, operators and built-in functions, with the code of each form type-checked.

pub mod forms;

use forms::{Form, Reader};

use super::intrinsics::Intrinsic;
use super::language::Language;
use super::names::{self, Named};
use super::split_list;
use super::types::Type;
use crate::error::{Checked, Locate, Result, lookup, refuse, refuse_at, unique};
use crate::schema::wist::{DecimalsRow, FunctionRow, IntegersRow, NumberRow, OperatorRow, WistTable};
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

pub fn load(
    table: &Table,
    rows: &WistTable,
    language: &Language,
    intrinsics: &[Intrinsic],
    traps: &[Named],
) -> Result<Wist> {
    let order = rows.number.iter().map(|row| table.read(&row.ty, Type::parse));
    let reader = Reader { table, language, intrinsics, traps, order: order.collect::<Result<_>>()? };
    let function_names = rows.function.iter().map(|row| &row.name);
    let DecimalsRow { alias, suffix } = &rows.decimals;
    let aliases = rows.number.iter().map(|row| &row.alias).chain([alias]);
    table.distinct("function", function_names.chain(aliases))?;
    table.distinct("suffix", rows.number.iter().flat_map(|row| &row.suffix).chain([suffix]))?;
    let words = rows.operator.iter().map(|row| &row.symbol).filter(|it| names::check(it).is_ok());
    table.distinct("keyword", rows.keyword.iter().map(|row| &row.name).chain(words))?;

    let mut operators = Vec::new();
    for row in &rows.operator {
        operators.push(reader.operator(row, &operators)?);
    }
    let locations = rows.operator.iter().map(|row| table.at(&row.symbol));
    let key = |it: &Operator| format!("{}{} b", if it.fixity == "prefix" { "" } else { "a " }, it.symbol);
    unique("operator", operators.iter().map(key).zip(locations))?;

    let functions =
        rows.function.iter().map(|row| reader.function(row, &operators)).collect::<Result<Vec<_>>>()?;
    let floats = reader.order.iter().copied().filter(|ty| ty.is_float());
    let is_finite = covering(&functions, IS_FINITE, floats, "bool").at(&table.start())?;
    let keywords = rows.keyword.iter().map(|row| {
        table.read(&row.name, names::check)?;
        Ok((row.name.to_string(), reader.module(&row.module)?))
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
        let form = Type::parse("i64").and_then(|ty| reader.form_giving(result, params, ty, code));
        Ok((key, form.at(&table.at(code))?))
    });
    let conversion =
        covering(&functions, DECIMAL, reader.order.iter().copied(), DECIMAL).at(&table.at(alias))?;
    Ok(Wist {
        decimals: Decimals { alias: alias.to_string(), suffix: suffix.to_string(), conversion },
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
    let has = |count: usize, name: &str| {
        forms
            .iter()
            .any(|it| it.params.len() == count && it.params.first().is_some_and(|(_, ty)| ty.name == name))
    };
    let is_covered = |form: &Form| has(form.params.len(), "i64") && has(form.params.len(), "f64");
    if integers.is_some() && !forms.iter().all(is_covered) {
        refuse!("a row with `integers` needs forms for i64 and f64");
    }
    Ok(())
}

fn check_symbol(symbol: &str) -> Checked<()> {
    let is_made_of = |allowed: fn(char) -> bool| !symbol.is_empty() && symbol.chars().all(allowed);
    let is_taken = symbol == "=" || ["->", "=>", "//", "/*"].iter().any(|own| symbol.starts_with(own));
    if is_taken || !is_made_of(|c| c.is_ascii_alphabetic()) && !is_made_of(|c| PUNCTUATION.contains(c)) {
        refuse!("`{symbol}` must be a word, or a new symbol made of `{PUNCTUATION}`");
    }
    Ok(())
}

impl Reader<'_> {
    fn number(&self, row: &NumberRow, functions: &[Function]) -> Result<Number> {
        let location = self.table.at(&row.ty);
        let ty = Type::parse(&row.ty).at(&location)?;
        let from_f64 =
            Type::parse("f64").and_then(|from| self.form("x", from, &row.from_f64)).at(&location)?;
        if from_f64.result != ty {
            refuse_at!(location, "`from_f64` gives {}, not {}", from_f64.result.name, ty.name);
        }
        Ok(Number {
            ty,
            alias: row.alias.to_string(),
            suffix: row.suffix.as_ref().map(|suffix| suffix.to_string()),
            conversion: covering(functions, ty.name, self.order.iter().copied(), ty.name).at(&location)?,
            from_f64,
        })
    }

    fn operator(&self, row: &OperatorRow, above: &[Operator]) -> Result<Operator> {
        let (symbol, location) = (row.symbol.to_string(), self.table.at(&row.symbol));
        check_symbol(&symbol).at(&location)?;
        let (doc, module) = (row.doc.clone(), self.module(&row.module)?);
        let fixity = self.table.choice("fixity", &row.fixity, &FIXITIES)?;
        let role = self.table.choice("role", &row.role, &ROLES)?;
        let integers = self.table.choice("integers", &row.integers, &BOUNDS)?;
        let is_bare = role.is_none() && integers.is_none() && row.forms.is_empty();
        match (fixity, row.precedence, &row.same_as, &row.assigns) {
            (Some(fixity), Some(precedence), None, None) => {
                if row.forms.is_empty() != role.is_some_and(|role| FORMLESS.contains(&role)) {
                    refuse_at!(
                        location,
                        "an operator has `forms` unless its role is `and`, `or`, `among` or `fallback`"
                    );
                }
                let params = if fixity == "prefix" { "a" } else { "a, b" };
                let forms = self.forms(&row.forms, params)?;
                if forms.iter().any(|form| form.params.len() != split_list(params).len()) {
                    refuse_at!(location, "a {fixity} operator takes `{params}`");
                }
                check_integers(integers, &forms).at(&location)?;
                Ok(Operator { symbol, doc, module, fixity, precedence, role, integers, forms })
            }
            (None, None, Some(target), None) | (None, None, None, Some(target)) if is_bare => {
                let fits =
                    |it: &&Operator| row.assigns.is_none() || it.fixity != "prefix" && !it.forms.is_empty();
                let candidates: Vec<&Operator> = above.iter().filter(fits).collect();
                let symbols = candidates.iter().map(|it| it.symbol.as_str());
                let target = candidates[lookup("operator", target, symbols).at(&location)?];
                // Otherwise this spelling would reach an operation that a dialect leaves out.
                let own = self.language.module(&module).at(&location)?;
                let owner = self.language.module(&target.module).at(&location)?;
                if own != owner && self.language.modules[own].needs & 1 << owner == 0 {
                    refuse_at!(location, "the module {module} must need {}", target.module);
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
        names::check(&row.name).at(&location)?;
        let (forms, integers) = match &row.same_as {
            Some(_) if !row.forms.is_empty() || row.integers.is_some() => {
                refuse_at!(location, "a function with `same_as` has no `forms` or `integers` of its own");
            }
            Some(symbol) => {
                let infix: Vec<&Operator> = operators.iter().filter(|it| it.fixity != "prefix").collect();
                let symbols = infix.iter().map(|it| it.symbol.as_str());
                let operator = infix[lookup("operator", symbol, symbols).at(&location)?];
                (operator.forms.clone(), operator.integers)
            }
            None => {
                (self.forms(&row.forms, &row.params)?, self.table.choice("integers", &row.integers, &BOUNDS)?)
            }
        };
        let can_repeat =
            |form: &Form| form.params.len() == 2 && form.params.iter().all(|it| it.1 == form.result);
        let role = self.table.choice("role", &row.role, &FUNCTION_ROLES)?;
        if forms.is_empty() != role.is_some_and(|role| FORMLESS.contains(&role)) {
            refuse_at!(location, "a function needs a form, unless its role takes the place of forms");
        } else if row.repeats && !forms.iter().all(can_repeat) {
            refuse_at!(location, "a function that repeats takes two values of the type that it gives");
        }
        check_integers(integers, &forms).at(&location)?;
        let (name, doc) = (row.name.to_string(), row.doc.clone());
        let (module, params) = (self.module(&row.module)?, row.params.to_string());
        Ok(Function { name, doc, module, params, role, repeats: row.repeats, integers, forms })
    }
}
