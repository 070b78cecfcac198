//! The x86-64 target: registers, calling conventions, instruction rows and selection rules.

pub mod iced;
pub mod rows;
pub mod select;

use super::intrinsics::Intrinsic;
use super::names::Named;
use crate::error::{Checked, Locate, Result, lookup, unique};
use crate::schema::Text;
use crate::schema::x86::{AbiTable, RegisterTable};
use crate::table::{Table, Tables};

pub struct Target {
    pub registers: Registers,
    pub abis: Vec<Abi>,
    pub rows: Vec<rows::Row>,
    pub rules: Vec<select::Rule>,
}

pub struct Registers {
    /// The general ones, then the vector ones.
    pub names: Vec<String>,
    pub general: usize,
    pub stack_pointer: usize,
    pub conditions: Vec<String>,
    pub features: Vec<String>,
}

pub struct Abi {
    pub name: String,
    pub facts: AbiTable,
    /// General registers, and then vector ones.
    pub arguments: [Vec<usize>; 2],
    pub results: [Vec<usize>; 2],
    pub callee_saved: Vec<usize>,
    pub i128_result: Option<usize>,
    pub variadic_vector_count: Option<usize>,
}

impl Target {
    pub fn load(tables: &Tables, intrinsics: &[Intrinsic], traps: &[Named]) -> Result<Target> {
        let registers = Registers::load(tables.file("x86_64/registers.toml")?)?;
        let abis = tables.folder("abi").map(|table| abi(table, &registers)).collect::<Result<_>>()?;
        let rows = rows::load(tables.file("x86_64/instructions.toml")?, &registers)?;
        let scope = select::Scope { registers: &registers, rows: &rows, intrinsics, traps };
        let rules = select::load(tables.file("x86_64/select.toml")?, &scope)?;
        Ok(Target { registers, abis, rows, rules })
    }
}

impl Registers {
    fn load(table: &Table) -> Result<Registers> {
        let RegisterTable { general, vector, stack_pointer, conditions, features } = table.parse()?;
        for (list, is_vector) in [(&general, false), (&vector, true)] {
            for (number, name) in list.iter().enumerate() {
                iced::check_register(name.get_ref(), number, is_vector).at(&table.at(name))?;
            }
        }
        let located: Vec<_> =
            conditions.iter().map(|name| (name.get_ref().clone(), table.at(name))).collect();
        unique("condition", located.iter().map(|(name, location)| (name.clone(), location)))?;
        for pair in located.chunks(2) {
            iced::check_opposites(&pair[0].0, pair.get(1).map_or("", |second| &second.0)).at(&pair[0].1)?;
        }
        let text = |list: &[Text]| list.iter().map(|name| name.get_ref().clone()).collect::<Vec<_>>();
        let names = [text(&general), text(&vector)].concat();
        let registers = Registers {
            names,
            general: general.len(),
            stack_pointer: 0,
            conditions: text(&conditions),
            features,
        };
        Ok(Registers {
            stack_pointer: registers.find(stack_pointer.get_ref()).at(&table.at(&stack_pointer))?,
            ..registers
        })
    }

    pub fn find(&self, name: &str) -> Checked<usize> {
        lookup("register", name, self.names.iter().map(String::as_str))
    }
}

fn abi(table: &Table, registers: &Registers) -> Result<Abi> {
    let facts: AbiTable = table.parse()?;
    let list = |names: &[Text], is_vector: Option<bool>| {
        let mut found = Vec::new();
        for name in names {
            let index = registers.find(name.get_ref()).at(&table.at(name))?;
            if found.contains(&index)
                || index == registers.stack_pointer
                || is_vector == Some(index < registers.general)
            {
                return Err(table
                    .at(name)
                    .error(format!("`{}` is repeated, or does not belong in this list", name.get_ref())));
            }
            found.push(index);
        }
        Ok(found)
    };
    let arguments =
        [list(&facts.general_arguments, Some(false))?, list(&facts.vector_arguments, Some(true))?];
    let results = [list(&facts.general_results, Some(false))?, list(&facts.vector_results, Some(true))?];
    let callee_saved = list(&facts.callee_saved, None)?;
    let passes_value = |register| arguments.iter().chain(&results).any(|list| list.contains(register));
    if let Some(both) = callee_saved.iter().position(passes_value) {
        return Err(table.at(&facts.callee_saved[both]).error("a callee-saved register cannot pass a value"));
    }
    let i128_result = list(facts.i128_result.as_slice(), Some(true))?.pop();
    let variadic_vector_count = list(facts.variadic_vector_count.as_slice(), Some(false))?.pop();
    Ok(Abi {
        name: table.stem().to_owned(),
        facts,
        arguments,
        results,
        callee_saved,
        i128_result,
        variadic_vector_count,
    })
}
