//! A target's registers, conditions and optional features.

use super::feature_sets::{self, FeatureSet};
use crate::error::{Checked, Result, lookup, refuse, refuse_at};
use crate::model::names;
use crate::model::types::Class;
use crate::schema::Text;
use crate::schema::target::RegisterTable;
use crate::table::Table;

/// A set of registers is a word.
const MOST_REGISTERS: usize = u64::BITS as usize;
/// So is a set of features, and its last bit is [`Registers::DOUBLED`].
const MOST_FEATURES: usize = Registers::DOUBLED;

#[derive(Default)]
pub struct Registers {
    /// The general ones, then the vector ones.
    pub names: Vec<String>,
    pub general: usize,
    pub stack_pointer: usize,
    pub link: Option<usize>,
    pub frame_pointer: Option<usize>,
    pub reserved: Vec<usize>,
    pub context: usize,
    pub memory_base: usize,
    /// The DWARF number of each, and of the return address.
    pub dwarf: Vec<usize>,
    pub dwarf_return: usize,
    pub conditions: Vec<String>,
    pub features: Vec<String>,
    pub feature_sets: Vec<FeatureSet>,
}

impl Registers {
    /// Stands among the features for code whose vectors are twice as wide.
    pub const DOUBLED: usize = 63;

    pub(super) fn load(table: &Table, written: RegisterTable) -> Result<Registers> {
        let names = || written.general.iter().chain(&written.vector);
        for name in names().chain(&written.conditions) {
            table.read(name, names::check)?;
        }
        table.distinct("register", names())?;
        table.distinct("condition", &written.conditions)?;
        table.distinct("feature", &written.features)?;
        if let Some(name) = names().nth(MOST_REGISTERS) {
            refuse_at!(table.at(name), "there is room for {MOST_REGISTERS} registers");
        }
        if let Some(name) = written.features.get(MOST_FEATURES) {
            refuse_at!(table.at(name), "there is room for {MOST_FEATURES} features");
        }

        if let (Some(alone), None) | (None, Some(alone)) = (&written.link, &written.frame_pointer) {
            refuse_at!(table.at(alone), "a frame record needs both `link` and `frame_pointer`");
        }

        let named = Registers {
            names: names().map(Text::to_string).collect(),
            general: written.general.len(),
            conditions: written.conditions.iter().map(Text::to_string).collect(),
            features: written.features.iter().map(Text::to_string).collect(),
            feature_sets: feature_sets::load(table, &written)?,
            ..Registers::default()
        };
        let mut taken = Vec::new();
        let mut special = |name: &str| {
            let index = named.find(name)?;
            if named.class_of(index) != Class::General || taken.contains(&index) {
                refuse!("this needs a general register of its own");
            }
            taken.push(index);
            Ok(index)
        };
        let dwarf_number = |name: &str| {
            let found = written.dwarf.iter().position(|it| it == name);
            found.ok_or_else(|| table.at(&written.dwarf).error(format!("`{name}` needs a place in `dwarf`")))
        };
        let general_numbers = named.names[..named.general].iter().map(|name| dwarf_number(name));
        let vector_numbers = (written.dwarf_vectors..).take(written.vector.len()).map(Ok);
        Ok(Registers {
            stack_pointer: table.read(&written.stack_pointer, &mut special)?,
            link: table.read_optional(&written.link, &mut special)?,
            frame_pointer: table.read_optional(&written.frame_pointer, &mut special)?,
            reserved: table.read_all(&written.reserved, &mut special)?,
            context: table.read(&written.context, &mut special)?,
            memory_base: table.read(&written.memory_base, &mut special)?,
            dwarf: general_numbers.chain(vector_numbers).collect::<Result<_>>()?,
            dwarf_return: dwarf_number(written.link.as_ref().map_or("return", |link| link))?,
            ..named
        })
    }

    pub fn class_of(&self, register: usize) -> Class {
        if register < self.general { Class::General } else { Class::Vector }
    }

    /// The registers that never hold a value.
    pub fn unallocated(&self) -> impl Iterator<Item = usize> {
        self.reserved.iter().copied().chain(self.link).chain(self.frame_pointer).chain([self.stack_pointer])
    }

    pub fn find(&self, name: &str) -> Checked<usize> {
        lookup("register", name, self.names.iter().map(String::as_str))
    }

    pub fn condition(&self, name: &str) -> Checked<usize> {
        lookup("condition", name, self.conditions.iter().map(String::as_str))
    }
}
