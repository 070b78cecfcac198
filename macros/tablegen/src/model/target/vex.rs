//! The twins that an x86 row on vector registers has without being told: `vNAME` with a VEX prefix, which needs no
//! tie and no alignment, and `yNAME` on registers of 256 bits.

use iced_x86::{Code, EncodingKind};

use super::encodings::{Field, Form};
use super::iced::{self, Codes};
use super::registers::Registers;
use super::rows::{Operand, Row, Twin};
use crate::model::types::Class;

/// Adds the twins of all rows after them.
pub(super) fn add_twins(rows: &mut Vec<Row>, codes: &Codes, registers: &Registers) {
    for index in 0..rows.len() {
        for kind in [Twin::Doubled, Twin::Vex] {
            if let Some(twin) = twin(&rows[index], kind, codes, registers) {
                let place = rows.len();
                rows[index].twins.push((kind, place));
                rows.push(twin);
            }
        }
    }
}

fn twin(row: &Row, kind: Twin, codes: &Codes, registers: &Registers) -> Option<Row> {
    let is_vex = row.forms.first()?.codes[0].encoding() == EncodingKind::VEX;
    let is_on_vectors = row.operands.iter().any(|operand| operand.class == Some(Class::Vector));
    let is_doubled = iced::is_doubled(row.forms[0].codes[0]);
    if !is_on_vectors || row.kind != "plain" || is_doubled || is_vex && kind == Twin::Vex {
        return None;
    }
    let stem = if is_vex { row.name.strip_prefix('v')? } else { &row.name };
    let untied = |operand: &Operand| Operand {
        role: if operand.role == "tied" && !is_vex { "def" } else { operand.role },
        needs_alignment: false,
        ..*operand
    };
    let mut twin = Row {
        name: format!("{}{stem}", if kind == Twin::Vex { 'v' } else { 'y' }),
        operands: row.operands.iter().map(untied).collect(),
        forms: Vec::new(),
        needs: Vec::new(),
        twins: Vec::new(),
        is_twin: true,
        ..row.clone()
    };
    for form in &row.forms {
        let extended = |&code: &Code| {
            let mut extended = twin.clone();
            iced::add_form(&mut extended, &format!("{code:?}"), codes, registers).ok()?;
            takes_the_same((row, form), (&extended, extended.forms.last()?)).then_some(extended)
        };
        let fits = |code: &&Code| iced::is_doubled(**code) == (kind == Twin::Doubled);
        twin = codes.vex_forms_of(form.codes[0]).iter().filter(fits).find_map(extended)?;
    }
    iced::check_row(&twin, registers).ok().map(|()| twin)
}

/// Whether two encodings take the same shapes for each operand of the first, but for the width of vectors.
fn takes_the_same((row, form): (&Row, &Form), (twin, other): (&Row, &Form)) -> bool {
    let (own, theirs) = (row.explicit(), twin.explicit());
    own.iter().zip(&form.fields).all(|(index, field)| {
        let operand = &row.operands[*index];
        let shapes = |field: &Field| {
            let register = field.register.filter(|_| operand.class.is_some()).map(|bytes| bytes.min(16));
            (register, field.memory && operand.memory.is_some(), field.immediate.is_some())
        };
        theirs
            .iter()
            .position(|it| it == index)
            .is_some_and(|place| shapes(&other.fields[place]) == shapes(field))
    })
}
