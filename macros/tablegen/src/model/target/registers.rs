//! A target's registers, conditions and optional features.

use super::feature_sets::{self, FeatureSet};
use crate::error::{Checked, Locate, Result, lookup, unique};
use crate::schema::Text;
use crate::schema::target::RegisterTable;
use crate::table::Table;

/// Sets of registers, and of features, are words.
const MOST_MEMBERS: usize = u64::BITS as usize;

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
        let located =
            |list: &[Text]| Vec::from_iter(list.iter().map(|it| (it.get_ref().clone(), table.at(it))));
        let (conditions, features) = (located(&written.conditions), located(&written.features));
        unique("condition", conditions.iter().map(|(name, location)| (name.clone(), location)))?;
        unique("feature", features.iter().map(|(name, location)| (name.clone(), location)))?;
        if let Some(name) = written.general.iter().chain(&written.vector).nth(MOST_MEMBERS) {
            return Err(table.at(name).error(format!("there is room for {MOST_MEMBERS} registers")));
        }
        if let Some((_, location)) = features.get(MOST_MEMBERS) {
            return Err(location.error(format!("there is room for {MOST_MEMBERS} features")));
        }

        if let (Some(alone), None) | (None, Some(alone)) = (&written.link, &written.frame_pointer) {
            return Err(table.at(alone).error("a frame record needs both `link` and `frame_pointer`"));
        }

        let named = Registers {
            names: written.general.iter().chain(&written.vector).map(|it| it.get_ref().clone()).collect(),
            general: written.general.len(),
            conditions: conditions.into_iter().map(|it| it.0).collect(),
            features: features.into_iter().map(|it| it.0).collect(),
            feature_sets: feature_sets::load(table, &written)?,
            ..Registers::default()
        };
        let mut taken = Vec::new();
        let mut special = |name: &Text| match named.find(name.get_ref()).at(&table.at(name))? {
            index if index >= named.general || taken.contains(&index) => {
                Err(table.at(name).error("this needs a general register of its own"))
            }
            index => {
                taken.push(index);
                Ok(index)
            }
        };
        let dwarf_number = |name: &str| {
            let found = written.dwarf.get_ref().iter().position(|it| it == name);
            found.ok_or_else(|| table.at(&written.dwarf).error(format!("`{name}` needs a place in `dwarf`")))
        };
        let general_numbers = named.names[..named.general].iter().map(|name| dwarf_number(name));
        let vector_numbers = (written.dwarf_vectors..).take(written.vector.len()).map(Ok);
        Ok(Registers {
            stack_pointer: special(&written.stack_pointer)?,
            link: written.link.as_ref().map(&mut special).transpose()?,
            frame_pointer: written.frame_pointer.as_ref().map(&mut special).transpose()?,
            reserved: written.reserved.iter().map(&mut special).collect::<Result<_>>()?,
            context: special(&written.context)?,
            memory_base: special(&written.memory_base)?,
            dwarf: general_numbers.chain(vector_numbers).collect::<Result<_>>()?,
            dwarf_return: dwarf_number(written.link.as_ref().map_or("return", |link| link.get_ref()))?,
            ..named
        })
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
