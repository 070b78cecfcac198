//! Lays out the part of a JSON object that a rule reads, in [cells](Cell::own), and checks its types on the way.

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use super::schema::Input;
use super::view::{Content, Json};
use super::{DataError, Schema};
use crate::catalog::{Type, date, decimal};
use crate::diag::{Code, Diagnostic, did_you_mean};
use crate::engine::embed::draft::Draft;
use crate::front::wist::ValueType;
use crate::front::wist::data::{Accessor, CELL_BYTES, Cell, ListType, RecordType, Storage};
use crate::runtime::Value;

/// The types that a bool, number or string of JSON can have.
const SCALARS: [Type; 8] =
    [Type::Bool, Type::I32, Type::I64, Type::F32, Type::F64, Type::Dec, Type::Date, Type::Str];

/// What to load into one cell.
pub(super) struct Plan {
    is_optional: bool,
    wanted: Wanted,
}

enum Wanted {
    Scalar(Type),
    WholeDecimal,
    /// From a number, or from a string that holds one.
    DecimalOrText,
    Constant(Value),
    List(Box<Plan>),
    /// With no members, any value will do.
    Record(Vec<(String, Plan)>),
}

/// For each record, the indices of the members that are read, in the order of their cells.
type Used = FxHashMap<RecordType, Vec<usize>>;

/// The plan for an object, and the cell of each input that is used.
pub(super) fn plan(schema: &Schema, draft: &mut Draft) -> Result<(Plan, Vec<Option<Cell>>), Diagnostic> {
    let used = drop_unread_members(draft);
    let (mut members, mut cells) = (Vec::new(), vec![None; schema.members.len()]);
    for index in draft.input_uses() {
        if cells[index].is_some() {
            continue;
        }
        let Input { name, cell, constant } = &schema.members[index];
        let mut plan = Plan::of(cell, &used).ok_or_else(|| {
            let message = format!("JSON cannot give the input `{name}: {}`", cell.value_type());
            Diagnostic::new(Code::Unsupported, message)
        })?;
        if let Some(value) = constant {
            plan.wanted = Wanted::Constant(value.clone());
        }
        cells[index] = Some(cell.clone().in_record(members.len()));
        members.push((name.clone(), plan));
    }
    Ok((Plan { is_optional: false, wanted: Wanted::Record(members) }, cells))
}

/// Points the draft's accessors at records that have only the members which it reads, so that the others take no room.
fn drop_unread_members(draft: &mut Draft) -> Used {
    let mut used = Used::default();
    for proven in draft.accessors.values() {
        if let Accessor::Member(record, index) | Accessor::MemberIfAny(record, index) = &proven.accessor {
            used.entry(record.clone()).or_default().push(*index);
        }
    }
    for indices in used.values_mut() {
        indices.sort_unstable();
        indices.dedup();
    }
    let compacted: FxHashMap<_, _> =
        used.iter().map(|(record, indices)| (record, compact(record, indices))).collect();
    for proven in draft.accessors.values_mut() {
        if let Accessor::Member(record, index) | Accessor::MemberIfAny(record, index) = &mut proven.accessor {
            *index = used[record].partition_point(|other| other < index);
            *record = compacted[record].clone();
        }
    }
    used
}

fn compact(record: &RecordType, indices: &[usize]) -> RecordType {
    let members = indices.iter().map(|&index| &record.members()[index]);
    RecordType::listed(None, members.map(|member| (member.name.clone(), own_cell(&member.cell))))
}

/// The cell for the same value in Airloom's own layout.
fn own_cell(cell: &Cell) -> Cell {
    Cell::own(cell.payload.clone(), cell.is_optional())
}

/// The bytes of a cell.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
struct Aligned([u8; CELL_BYTES]);

fn words(words: [usize; 2]) -> Aligned {
    Aligned((words[0] as u128 | (words[1] as u128) << u64::BITS).to_le_bytes())
}

fn address<T>(place: *const T) -> usize {
    place.expose_provenance()
}

/// An error, and the steps to it from the inside out.
struct Misfit<J> {
    at: J,
    steps: Vec<String>,
    cause: String,
}

impl<J> Misfit<J> {
    #[cold]
    fn new(at: J, cause: String) -> Box<Misfit<J>> {
        Box::new(Misfit { at, steps: Vec::new(), cause })
    }

    #[cold]
    fn under(mut self: Box<Self>, step: String) -> Box<Self> {
        self.steps.push(step);
        self
    }
}

impl Plan {
    /// `None` if the cell's type is not one of JSON, or is that of a Rust value.
    fn of(cell: &Cell, used: &Used) -> Option<Plan> {
        let wanted = match (cell.payload.storage(), cell.payload.ty()) {
            (Storage::Whole, _) => Wanted::WholeDecimal,
            (Storage::NumberOrText, _) => Wanted::DecimalOrText,
            (Storage::Plain, &ValueType::Plain(ty)) if SCALARS.contains(&ty) => Wanted::Scalar(ty),
            (Storage::Plain, ValueType::List(list)) if *list == ListType::own(own_cell(list.element())) => {
                Wanted::List(Box::new(Plan::of(list.element(), used)?))
            }
            (Storage::Plain, ValueType::Record(record)) if !record.is_of_rust() => {
                let members = used.get(record).into_iter().flatten().map(|&index| &record.members()[index]);
                let plans = members.map(|member| Some((member.name.clone(), Plan::of(&member.cell, used)?)));
                Wanted::Record(plans.collect::<Option<_>>()?)
            }
            _ => return None,
        };
        Some(Plan { is_optional: cell.is_optional(), wanted })
    }

    /// The address of the object's cells. They point into the object, the arena and the plan.
    pub fn load<'a>(&self, object: impl Json<'a>, arena: &Bump) -> Result<usize, DataError> {
        let (Wanted::Record(members), Content::Object) = (&self.wanted, object.content()) else {
            return Err(no_object(object));
        };
        record(members, object, arena).map_err(|misfit| {
            let path: String = misfit.steps.iter().rev().map(String::as_str).collect();
            misfit.at.error(format!("`{}` {}", &path[1..], misfit.cause))
        })
    }

    fn cell<'a, J: Json<'a>>(&self, value: J, arena: &Bump) -> Result<Aligned, Box<Misfit<J>>> {
        let content = value.content();
        let cell = match (&self.wanted, content) {
            (_, Content::Null) if self.is_optional => return Ok(Aligned::default()),
            (Wanted::Record(members), _)
                if content == Content::Object || members.is_empty() && content != Content::Null =>
            {
                return Ok(words([record(members, value, arena)?, 0]));
            }
            (Wanted::List(plan), Content::List) => {
                let cells = arena.alloc_slice_fill_default(value.elements().len());
                for (index, (cell, element)) in cells.iter_mut().zip(value.elements()).enumerate() {
                    *cell = plan.cell(element, arena).map_err(|misfit| misfit.under(format!("[{index}]")))?;
                }
                words([address(cells.as_ptr()), cells.len()])
            }
            (wanted, _) => scalar(wanted, value).ok_or_else(|| Misfit::new(value, wanted.cause(content)))?,
        };
        Ok(if self.is_optional { words([address(arena.alloc(cell)), 0]) } else { cell })
    }
}

pub(super) fn no_object<'a>(value: impl Json<'a>) -> DataError {
    value.error(format!("the input must be an object, not {}", value.content().described()))
}

fn record<'a, J: Json<'a>>(
    members: &[(String, Plan)],
    object: J,
    arena: &Bump,
) -> Result<usize, Box<Misfit<J>>> {
    let cells = arena.alloc_slice_fill_default(members.len());
    for (cell, (name, plan)) in cells.iter_mut().zip(members) {
        let loaded = match (&plan.wanted, object.member(name)) {
            (Wanted::Constant(Value::Str(text)), _) => Ok(text_cell(text)),
            (Wanted::Constant(value), _) => Ok(Aligned(value.plain().wide_bits().to_le_bytes())),
            (_, Some(value)) => plan.cell(value, arena),
            (_, None) if plan.is_optional => continue,
            (_, None) => {
                let unread = object.names().filter(|other| members.iter().all(|it| it.0 != *other));
                let near = did_you_mean(name, unread).map_or(String::new(), |hint| format!("; {hint}"));
                Err(Misfit::new(object, format!("is missing{near}")))
            }
        };
        *cell = loaded.map_err(|misfit| misfit.under(format!(".{name}")))?;
    }
    Ok(address(cells.as_ptr()))
}

/// A [`Str`](crate::catalog::rows::Str) is the text's address and then its length, as the host's own words.
fn text_cell(text: &str) -> Aligned {
    let words = [address(text.as_ptr()), text.len()].map(usize::to_ne_bytes);
    let mut cell = Aligned::default();
    cell.0[..size_of_val(&words)].copy_from_slice(words.as_flattened());
    cell
}

fn scalar<'a>(wanted: &Wanted, value: impl Json<'a>) -> Option<Aligned> {
    let whole = |bits| Some(decimal::of(bits)).filter(decimal::Decimal::is_integer);
    let bits: u128 = match (wanted, value.content()) {
        (Wanted::Scalar(Type::Str), Content::Text(text)) => return Some(text_cell(text)),
        (Wanted::Scalar(Type::Bool), Content::Bool(value)) => value.into(),
        (Wanted::Scalar(Type::Date), Content::Text(text)) => date::parse(text).ok()?.cast_unsigned().into(),
        (Wanted::Scalar(Type::Dec) | Wanted::DecimalOrText, Content::Number(bits)) => bits?,
        (Wanted::DecimalOrText, Content::Text(text)) => decimal::parse(text)?,
        (Wanted::WholeDecimal, Content::Number(bits)) => decimal::bits(whole(bits?)?.normalize()),
        (Wanted::Scalar(Type::I32), Content::Number(bits)) => {
            i32::try_from(whole(bits?)?).ok()?.cast_unsigned().into()
        }
        (Wanted::Scalar(Type::I64), Content::Number(bits)) => {
            i64::try_from(whole(bits?)?).ok()?.cast_unsigned().into()
        }
        (Wanted::Scalar(Type::F64), _) => value.float()?.to_bits().into(),
        (Wanted::Scalar(Type::F32), _) => {
            Some(value.float()? as f32).filter(|it| it.is_finite())?.to_bits().into()
        }
        _ => return None,
    };
    Some(Aligned(bits.to_le_bytes()))
}

impl Wanted {
    /// What a message says of a value that is not what is wanted.
    fn cause(&self, found: Content) -> String {
        let wanted = match (self, found) {
            (_, Content::Null) => return "is null".to_owned(),
            (Wanted::WholeDecimal, Content::Number(Some(_))) => return "must be a whole number".to_owned(),
            (Wanted::Scalar(Type::Date), Content::Text(_)) => {
                return "is no date of the form YYYY-MM-DD".to_owned();
            }
            (Wanted::DecimalOrText, Content::Text(_)) => {
                return "is a string that holds no decimal number, such as \"19.99\"".to_owned();
            }
            (
                Wanted::Scalar(Type::Dec) | Wanted::WholeDecimal | Wanted::DecimalOrText,
                Content::Number(_),
            ) => {
                return "is a number that no decimal holds".to_owned();
            }
            (Wanted::Scalar(Type::Bool), _) => "a bool",
            (Wanted::Scalar(Type::Str), _) => "a string",
            (Wanted::Scalar(Type::Date), _) => "a date",
            (Wanted::Scalar(ty), Content::Number(_)) => return format!("is a number that no {ty} holds"),
            (Wanted::List(_), _) => "a list",
            (Wanted::Record(_), _) => "an object",
            _ => "a number",
        };
        format!("must be {wanted}, not {}", found.described())
    }
}
