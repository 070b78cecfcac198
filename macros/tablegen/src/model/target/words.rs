//! Encodings that are patterns of 32 bits, each written as `SYNTAX = BITS`.
//!
//! The syntax is assembly text, in which `<r32:a>` says that the row's first operand is a field of the kind `r`, with
//! the size 32. The bits are `0`, `1`, and the letters of operands. A field fills its letter's places from its lowest
//! bit up, and a capital stands for a second copy. `t` is the distance to a label, which the assembler fills in.

use super::encodings::{Word, WordField};
use super::registers::Registers;
use super::rows::{Operand, Row};
use crate::error::{Checked, Locate, Result, lookup, refuse, word};
use crate::model::types::Class;
use crate::model::{names, product};
use crate::schema::target::{FieldTable, Mnemonics};
use crate::table::Table;

const SHAPES: [&str; 6] = ["gpr", "vec", "imm", "mem", "cond", "symbol"];
const DISTANCE: char = 't';

/// A target's `fields.toml`.
pub struct Vocabulary {
    pub kinds: Vec<FieldKind>,
    mnemonics: Mnemonics,
}

pub struct FieldKind {
    pub name: String,
    pub doc: String,
    pub takes: Vec<&'static str>,
    pub bits: Option<u32>,
    pub sizes: Vec<u32>,
}

pub(super) fn load_vocabulary(table: &Table) -> Result<Vocabulary> {
    let FieldTable { field: rows, mnemonics } = table.parse()?;
    table.distinct("field", rows.iter().map(|row| &row.name))?;
    let mut kinds = Vec::new();
    for row in rows {
        table.read(&row.name, names::check)?;
        let takes = row.takes.split('|').map(|shape| word("shape", shape, &SHAPES));
        let takes = takes.collect::<Checked<_>>().at(&table.at(&row.takes))?;
        kinds.push(FieldKind {
            name: row.name.into_inner(),
            doc: row.doc,
            takes,
            bits: row.bits,
            sizes: row.sizes,
        });
    }
    Ok(Vocabulary { kinds, mnemonics })
}

fn shapes_of(operand: &Operand) -> impl Iterator<Item = &'static str> {
    let Operand { class, immediate, memory, condition, symbol, .. } = *operand;
    let has = [
        class == Some(Class::General),
        class == Some(Class::Vector),
        immediate.is_some(),
        memory.is_some(),
        condition,
        symbol,
    ];
    SHAPES.into_iter().zip(has).filter_map(|(shape, is_taken)| is_taken.then_some(shape))
}

/// Adds an encoding, and what it tells about the row's operands.
pub(super) fn add_word(row: &mut Row, text: &str, kinds: &[FieldKind]) -> Checked<()> {
    let (syntax, pattern) = text.split_once(" = ").ok_or("an encoding looks like `SYNTAX = BITS`")?;
    let mut letters = Vec::from_iter(pattern.chars().filter(|&c| c != ' '));
    if letters.len() != u32::BITS as usize {
        refuse!("the pattern has {} bits, not 32", letters.len());
    }
    // The places of a letter, which become zeros. So a letter that no field takes is left over, and is reported.
    let mut take = |letter: char| {
        let mut places = 0u32;
        for (place, own) in letters.iter_mut().rev().enumerate().filter(|(_, own)| **own == letter) {
            places |= 1 << place;
            *own = '0';
        }
        places
    };
    let (fixed, distance, mut fields) = (take('1'), take(DISTANCE), Vec::<WordField>::new());
    for placeholder in syntax.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)) {
        let (field, letter) = read_field(placeholder, row, kinds)?;
        if fields.iter().any(|earlier| earlier.operand == field.operand) {
            continue;
        }
        let (places, copy) = (take(letter), take(letter.to_ascii_uppercase()));
        let bits = kinds[field.kind].bits.unwrap_or(field.size.next_power_of_two().ilog2());
        if places.count_ones() != bits || ![0, bits].contains(&copy.count_ones()) {
            refuse!("`{placeholder}` has {bits} bits, and the pattern has another number of `{letter}`");
        }
        if copy != 0 {
            fields.push(WordField { places: copy, ..field });
        }
        fields.push(WordField { places, ..field });
    }
    if let Some(stray) = letters.iter().find(|&&letter| letter != '0') {
        refuse!("the syntax has no field for `{stray}`");
    }
    let is_encoded = |index: &usize| fields.iter().any(|field| field.operand == *index);
    let mut wanted = row.explicit().into_iter().chain(row.operands.iter().position(|it| it.condition));
    if row.kind != "conditional"
        && let Some(index) = wanted.find(|index| !is_encoded(index))
    {
        refuse!("this encoding leaves out operand {}", index + 1);
    }
    for field in &fields {
        let (operand, takes) = (&mut row.operands[field.operand], &kinds[field.kind].takes);
        if operand.memory.is_some() && takes.contains(&"mem") {
            operand.memory = Some(field.size as u8);
        } else if operand.immediate.is_some() {
            (operand.immediate, operand.is_sparse) = (Some((i64::MIN, i64::MAX)), true);
        }
    }
    row.words.push(Word { syntax: syntax.to_owned(), pattern: pattern.to_owned(), fixed, fields, distance });
    Ok(())
}

/// A field such as `r32:a`, without its places, and its letter.
fn read_field(placeholder: &str, row: &Row, kinds: &[FieldKind]) -> Checked<(WordField, char)> {
    let malformed = || format!("`<{placeholder}>` is no field; one looks like `<r32:a>`");
    let (sized, letter) = placeholder.split_once(':').ok_or_else(malformed)?;
    let letter: char = letter.parse().map_err(|_| malformed())?;
    let (name, size) = sized.split_at(sized.find(|c: char| c.is_ascii_digit()).unwrap_or(sized.len()));
    let kind = lookup("field", name, kinds.iter().map(|kind| kind.name.as_str()))?;
    let (size, sizes) = (size.parse().unwrap_or(0), &kinds[kind].sizes);
    if !(sizes.contains(&size) || sizes.is_empty() && size == 0) {
        refuse!("the sizes of `{name}` are {sizes:?}");
    }
    let operand = ('a'..).take(row.operands.len()).position(|own| own == letter);
    let operand = operand.ok_or_else(|| format!("the row has no operand `{letter}`"))?;
    if shapes_of(&row.operands[operand]).all(|shape| !kinds[kind].takes.contains(&shape)) {
        refuse!("`{name}` takes no shape that operand `{letter}` has");
    }
    Ok((WordField { operand, kind, size, places: 0 }, letter))
}

/// Checks a row's shapes, roles and flags against its encodings.
pub(super) fn check_row(row: &Row, Vocabulary { kinds, mnemonics }: &Vocabulary) -> Checked<()> {
    check_shapes(row, kinds)?;
    for word in &row.words {
        let mnemonic = word.mnemonic();
        let is_among = |list: &[String]| list.iter().any(|listed| listed == mnemonic);
        let has_condition = row.operands.iter().any(|operand| operand.condition);
        let tests_register = word.distance != 0 && row.operands.len() > 1 && has_condition;
        let reads_flags = has_condition && !tests_register || is_among(&mnemonics.read_carry);
        let flags = match (reads_flags, is_among(&mnemonics.set_flags)) {
            (false, false) => "none",
            (true, false) => "read",
            (false, true) => "write",
            (true, true) => "modify",
        };
        if flags != row.flags {
            refuse!("`{mnemonic}` has flags = \"{flags}\", not \"{}\"", row.flags);
        }
        // Fields are in the order of the syntax, where the one that is written comes first or second.
        let Some(field) = word.fields.get(usize::from(is_among(&mnemonics.write_second))) else { continue };
        let writes_lane = word.syntax.split(',').next().is_some_and(|first| first.contains('['));
        let roles: &[&str] = if row.physical {
            continue;
        } else if is_among(&mnemonics.write_nothing) {
            &["use"]
        } else if is_among(&mnemonics.keep_part) || writes_lane || row.kind == "conditional" {
            &["tied"]
        } else {
            &["def", "early"]
        };
        if !roles.contains(&row.operands[field.operand].role) {
            refuse!("`{mnemonic}` needs the role `{}` for operand {}", roles[0], field.operand + 1);
        }
    }
    Ok(())
}

/// Adds the features that a row's mnemonics need. Nothing can tell what an unlisted one needs or does, so it is an
/// error.
pub(super) fn add_needs(row: &mut Row, vocabulary: &Vocabulary, registers: &Registers) -> Checked<()> {
    for mnemonic in row.words.iter().map(Word::mnemonic) {
        let mut lists = vocabulary.mnemonics.features.iter();
        let (feature, _) = lists.find(|(_, list)| list.iter().any(|it| it == mnemonic)).ok_or_else(|| {
            format!(
                "list `{mnemonic}` in `[mnemonics.features]` of fields.toml, and in `[mnemonics]` if it uses the flags \
                 or does more than write its first operand"
            )
        })?;
        if feature != "none" {
            row.needs.push(lookup("feature", feature, registers.features.iter().map(String::as_str))?);
        }
    }
    Ok(())
}

/// The selector chooses the shape of each operand by itself, so every combination must have an encoding.
fn check_shapes(row: &Row, kinds: &[FieldKind]) -> Checked<()> {
    // An immediate is told from another by its kind of field.
    let ways = |word: &Word, index: usize| {
        let field = word.fields.iter().find(|field| field.operand == index);
        let taken = field
            .into_iter()
            .flat_map(|field| kinds[field.kind].takes.iter().map(|&shape| (shape, field.kind)));
        let allowed = taken.filter(|(shape, _)| shapes_of(&row.operands[index]).any(|own| own == *shape));
        Vec::from_iter(allowed.map(|(shape, kind)| (shape, Some(kind).filter(|_| shape == "imm"))))
    };
    let (explicit, mut combinations) = (row.explicit(), vec![vec![]]);
    for &index in &explicit {
        let choices = Vec::from_iter(row.words.iter().flat_map(|word| ways(word, index)));
        if let Some(shape) =
            shapes_of(&row.operands[index]).find(|&shape| choices.iter().all(|it| it.0 != shape))
        {
            refuse!("no encoding of `{}` takes `{shape}` as operand {}", row.name, index + 1);
        }
        combinations = product(&combinations, &choices);
    }
    let is_encoded = |combination: &&Vec<_>| {
        row.words.iter().any(|word| {
            explicit.iter().zip(*combination).all(|(&index, way)| ways(word, index).contains(way))
        })
    };
    match combinations.iter().find(|combination| !is_encoded(combination)) {
        Some(missing) => {
            let shapes = Vec::from_iter(missing.iter().map(|way| way.0)).join(", ");
            Err(format!("no encoding of `{}` takes the shapes {shapes} together", row.name))
        }
        None => Ok(()),
    }
}
