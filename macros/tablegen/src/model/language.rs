//! Wist's modules, groups and presets.

use super::names::{self, Named};
use crate::error::{Locate, Result, lookup, unique};
use crate::schema::Text;
use crate::schema::wist::WistTable;
use crate::table::Table;

/// A bit per module, in table order.
pub type ModuleSet = u64;

pub struct Language {
    pub modules: Vec<Module>,
    pub groups: Vec<(String, ModuleSet)>,
    /// Each with its dialect file.
    pub presets: Vec<(Named, String)>,
}

pub struct Module {
    pub row: Named,
    pub spellings: Vec<String>,
    pub needs: ModuleSet,
    pub replaces: ModuleSet,
    pub brings: ModuleSet,
}

impl Language {
    /// Whether a module or group is spelled so.
    pub fn has(&self, name: &str) -> bool {
        let modules = self.modules.iter().flat_map(|it| it.spellings.iter().chain([&it.row.name]));
        modules.chain(self.groups.iter().map(|group| &group.0)).any(|spelling| spelling == name)
    }
}

pub fn load(table: &Table, rows: &WistTable) -> Result<Language> {
    let spellings = rows.module.iter().flat_map(|row| [&row.name].into_iter().chain(&row.spellings));
    distinct("module or group", table, spellings.chain(rows.group.iter().map(|row| &row.name)))?;
    distinct("preset", table, rows.preset.iter().map(|row| &row.name))?;
    if let Some(row) = rows.module.get(ModuleSet::BITS as usize) {
        return Err(table.at(&row.name).error(format!("there is room for {} modules", ModuleSet::BITS)));
    }
    let mut known: Vec<(&str, ModuleSet)> =
        rows.module.iter().enumerate().map(|(bit, row)| (row.name.get_ref().as_str(), 1 << bit)).collect();
    let find = |known: &[(&str, ModuleSet)], name: &str| {
        lookup("module", name, known.iter().map(|entry| entry.0)).map(|index| known[index].1)
    };
    let union = |known: &[(&str, ModuleSet)], names: &[Text]| {
        names.iter().try_fold(0, |set, name| Ok(set | find(known, name.get_ref()).at(&table.at(name))?))
    };
    let named = |name: &Text, doc: &str| Named {
        name: name.get_ref().clone(),
        doc: doc.to_owned(),
        location: table.at(name),
    };
    let mut language = Language { modules: Vec::new(), groups: Vec::new(), presets: Vec::new() };
    for row in &rows.module {
        names::check(row.name.get_ref()).at(&table.at(&row.name))?;
        let [replaces, brings] = [&row.replaces, &row.brings].map(|name| union(&known, name.as_slice()));
        let (replaces, brings, mut needs) = (replaces?, brings?, union(&known, &row.needs)?);
        if let Some(brought) = rows.module.get(brings.trailing_zeros() as usize) {
            if let Some(further) = &brought.brings {
                let message = "a module that is brought cannot bring another";
                return Err(table.at(further).error(message));
            }
            needs |= union(&known, &brought.needs)? & !replaces;
        }
        language.modules.push(Module {
            row: named(&row.name, &row.doc),
            spellings: row.spellings.iter().map(|name| name.get_ref().clone()).collect(),
            needs,
            replaces,
            brings,
        });
    }
    for row in &rows.group {
        let members = union(&known, &row.members)?;
        known.push((row.name.get_ref(), members));
        language.groups.push((row.name.get_ref().clone(), members));
    }
    for row in &rows.preset {
        let lines = row.text.get_ref().lines();
        let lists = lines.filter_map(|line| line.strip_prefix("use ").or(line.strip_prefix("exclude ")));
        for name in lists.flat_map(|list| list.split(',')) {
            find(&known, name.trim()).at(&table.at(&row.text))?;
        }
        language.presets.push((named(&row.name, &row.doc), row.text.get_ref().clone()));
    }
    Ok(language)
}

/// Refuses a name that stands twice.
pub fn distinct<'a>(what: &str, table: &Table, names: impl Iterator<Item = &'a Text>) -> Result<()> {
    let names: Vec<_> = names.map(|name| (name.get_ref(), table.at(name))).collect();
    unique(what, names.iter().map(|(name, location)| (name.to_string(), location)))
}
