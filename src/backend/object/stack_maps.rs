//! The table by which a collector finds the references in a unit's frames. `docs/objects.md` gives its layout.

use super::unit::{Content, ItemId, POINTER, Unit};
use super::{Product, Target};
use crate::air::Linkage;
use crate::diag::{Diagnostic, Pos};

const ROW_BYTES: usize = 4 * POINTER;

/// The two addresses that start a row: an offset in a function, and the row's list. `row` and `list` are offsets in the table.
struct Addresses {
    row: usize,
    function: ItemId,
    offset: usize,
    list: usize,
}

/// Code lies in the order of its items, so the rows come out sorted by address.
pub(super) fn add(unit: &mut Unit, target: &Target, product: Product) -> Result<(), Diagnostic> {
    let mut calls = Vec::new();
    for (id, item) in unit.items.entries() {
        if let Content::Code(code) = &item.content {
            calls.extend(code.stack_maps.iter().map(|(offset, map)| (id, *offset as usize, map)));
        }
    }
    // The count and the rows are followed by each row's list of references.
    let (mut rows, mut lists) = ((calls.len() as u64).to_le_bytes().to_vec(), Vec::new());
    let lists_start = rows.len() + calls.len() * ROW_BYTES;
    let mut addresses = Vec::new();
    for (function, offset, map) in calls {
        addresses.push(Addresses { row: rows.len(), function, offset, list: lists_start + lists.len() });
        rows.extend([0; 2 * POINTER]);
        rows.extend((map.references.len() as u64).to_le_bytes());
        rows.extend([map.return_address, map.caller].into_iter().flat_map(u32::to_le_bytes));
        lists.extend(map.references.iter().flat_map(|offset| offset.to_le_bytes()));
    }
    let name = format!("{}_stack_maps", target.prefix);
    let content = Content::constant([rows, lists].concat());
    let table = unit.add(&name, product.scope(&name, Linkage::Export), content, Pos::NONE)?;
    for Addresses { row, function, offset, list } in addresses {
        unit.point(table, row, function, offset);
        unit.point(table, row + POINTER, table, list);
    }
    Ok(())
}
