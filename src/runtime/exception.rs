//! Exceptions: their tags, the values that a store keeps for them, and the form in which one reaches the host.
//!
//! An `exn` has its tag's number in its high half. The low half is the value of a small tag, or else the index of a
//! *box*. Every use checks the box against the tag, so no `exn` is ever followed as an address.

use std::fmt;
use std::sync::Mutex;

use smallvec::SmallVec;

use super::{Tag, Trap, Value};
use crate::air::{self, type_list};
use crate::base::lock;
use crate::catalog::TrapKind;
use crate::diag::printable;

/// About what it takes to keep an exception, besides its values.
const BOX_OVERHEAD: usize = 64;

/// A backend gives `exn.values` this second operand where the code holds the exception no longer, to free its box.
pub(crate) const RELEASES: u32 = 1;

/// What a [`Tag`] points to.
pub(crate) struct TagRecord {
    /// From 1, and unique in its store.
    pub number: u32,
    pub declared: air::Tag,
}

/// What becomes of an exception's box once its values have been read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Afterwards {
    Keep,
    /// It is freed, unless another instance may hold the exception.
    Release,
}

struct Boxed {
    /// The number of its tag, or 0 once it is free.
    tag: u32,
    words: SmallVec<[u64; 4]>,
    /// Whether it has left an instance, so that another may hold it.
    is_shared: bool,
}

/// The boxes of one store. Callbacks on other threads use them too.
#[derive(Default)]
pub(crate) struct Exceptions(Mutex<Boxes>);

#[derive(Default)]
struct Boxes {
    all: Vec<Boxed>,
    free: Vec<u32>,
    bytes: usize,
}

pub(super) fn tag_number(exception: u64) -> u32 {
    (exception >> u32::BITS) as u32
}

fn cost(words: &[u64]) -> usize {
    BOX_OVERHEAD + size_of_val(words)
}

impl Boxes {
    fn find(&mut self, exception: u64) -> Option<&mut Boxed> {
        self.all.get_mut(exception as u32 as usize).filter(|boxed| boxed.tag == tag_number(exception))
    }
}

impl Exceptions {
    /// An exception with this tag, whose values are in the slots `words`. All boxes together may take `most_bytes`.
    pub(super) fn make(&self, tag: &TagRecord, words: &[u64], most_bytes: usize) -> Result<u64, TrapKind> {
        let with_tag = |low: u32| u64::from(tag.number) << u32::BITS | u64::from(low);
        if tag.declared.is_small() {
            return Ok(with_tag(words.first().map_or(0, |&word| word as u32)));
        }
        let boxes = &mut *lock(&self.0);
        if boxes.bytes + cost(words) > most_bytes || boxes.all.len() == u32::MAX as usize {
            return Err(TrapKind::TooManyExceptions);
        }
        boxes.bytes += cost(words);
        let boxed = Boxed { tag: tag.number, words: words.into(), is_shared: false };
        if let Some(index) = boxes.free.pop() {
            boxes.all[index as usize] = boxed;
            return Ok(with_tag(index));
        }
        boxes.all.push(boxed);
        Ok(with_tag(boxes.all.len() as u32 - 1))
    }

    /// The slots of an exception's values, if it has this tag.
    pub(super) fn read(
        &self,
        tag: &TagRecord,
        exception: u64,
        afterwards: Afterwards,
    ) -> Option<SmallVec<[u64; 4]>> {
        if tag_number(exception) != tag.number {
            return None;
        } else if tag.declared.is_small() {
            return Some(tag.declared.types.iter().map(|_| u64::from(exception as u32)).collect());
        }
        let boxes = &mut *lock(&self.0);
        let boxed = boxes.find(exception)?;
        let words = boxed.words.clone();
        if afterwards == Afterwards::Release && !boxed.is_shared {
            boxed.tag = 0;
            boxes.bytes -= cost(&words);
            boxes.free.push(exception as u32);
        }
        Some(words)
    }

    /// Notes that an exception has left its instance.
    pub(super) fn share(&self, exception: u64) {
        if let Some(boxed) = lock(&self.0).find(exception) {
            boxed.is_shared = true;
        }
    }

    pub(super) fn clear(&self) {
        *lock(&self.0) = Boxes::default();
    }
}

/// An exception that no handler of the program has caught. The program can be called again afterwards.
pub struct Exception {
    pub(super) tag: Tag,
    pub(super) name: String,
    pub(super) values: Vec<Value>,
    pub(super) place: Trap,
}

impl Exception {
    /// Its tag, to compare with one that [`Store::tag_of`](super::Store::tag_of) or an export gives.
    pub fn tag(&self) -> Tag {
        self.tag
    }

    /// What the module that defines the tag calls it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The values that it holds.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// Where the instance that the host called threw it last, or got it from another, in the form of a trap there.
    pub fn place(&self) -> &Trap {
        &self.place
    }

    /// What was thrown, in one line.
    pub fn message(&self) -> String {
        format!("{}({})", printable(&self.name), type_list(&self.values))
    }

    /// The exception as a terminal shows it, with the place where it was last thrown.
    pub fn render(&self, colored: bool) -> String {
        self.place.render_as(TrapKind::UncaughtException.message(), &self.message(), colored)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl fmt::Debug for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Exception {}
