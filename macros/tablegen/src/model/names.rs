//! Plain lists of names (traps, regions, diagnostics), and how names become Rust identifiers.

use crate::error::{Checked, Locate, Location, Result, lookup, refuse_at, unique};
use crate::schema::Text;
use crate::schema::catalog::{DiagnosticTable, NamedRow, TrapTable};
use crate::table::Table;

pub struct Named {
    pub name: String,
    pub doc: String,
    pub location: Location,
}

impl Named {
    /// Checks the name too.
    pub fn read(table: &Table, name: &Text, doc: &str) -> Result<Named> {
        table.read(name, check)?;
        Ok(Named { name: name.to_string(), doc: doc.to_owned(), location: table.at(name) })
    }
}

pub struct Diagnostic {
    pub code: String,
    pub row: Named,
}

pub fn named(what: &str, table: &Table, rows: Vec<NamedRow>) -> Result<Vec<Named>> {
    let named = rows.iter().map(|row| Named::read(table, &row.name, &row.doc)).collect::<Result<_>>()?;
    table.distinct(what, rows.iter().map(|row| &row.name))?;
    Ok(named)
}

pub fn find(what: &str, name: &str, rows: &[Named]) -> Checked<usize> {
    lookup(what, name, rows.iter().map(|row| row.name.as_str()))
}

pub fn traps(table: &Table) -> Result<Vec<Named>> {
    named("trap", table, table.parse::<TrapTable>()?.trap)
}

pub fn diagnostics<'a>(tables: impl Iterator<Item = &'a Table>) -> Result<Vec<Diagnostic>> {
    let mut all = Vec::new();
    for table in tables {
        for row in table.parse::<DiagnosticTable>()?.diagnostic {
            let (location, code) = (table.at(&row.code), row.code.into_inner());
            let digits = code.strip_prefix(['E', 'W']).unwrap_or("");
            if digits.len() != 4 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                refuse_at!(location, "`{code}` is not `E` or `W` and four digits");
            }
            check(&row.name).at(&location)?;
            all.push(Diagnostic { code, row: Named { name: row.name, doc: row.doc, location } });
        }
    }
    unique("code", all.iter().map(|entry| (&entry.code, &entry.row.location)))?;
    unique("diagnostic", all.iter().map(|entry| (&entry.row.name, &entry.row.location)))?;
    all.sort_by(|a, b| a.code.cmp(&b.code));
    Ok(all)
}

/// Accepts the names that AIR text can spell and that make Rust identifiers.
pub fn check(name: &str) -> Checked<()> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
    if plain
        && name.starts_with(char::is_alphabetic)
        && syn::parse_str::<syn::Ident>(&format!("r#{}", snake(name))).is_ok()
    {
        return Ok(());
    }
    Err(format!("`{name}` is not a name: use letters, digits, `_` and `.`, starting with a letter"))
}

/// `i32.div_s` becomes `i32_div_s`.
pub fn snake(name: &str) -> String {
    name.replace('.', "_")
}

/// `i32.div_s` becomes `I32_DIV_S`.
pub fn shouted(name: &str) -> String {
    snake(name).to_uppercase()
}

/// `jmp_if` becomes `JmpIf`.
pub fn camel(name: &str) -> String {
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    name.split(['.', '_']).map(capitalized).collect()
}
