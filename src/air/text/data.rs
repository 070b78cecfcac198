//! Reads what `data` declares.

use super::declarations::Parser;
use super::lexer::{Cursor, Parsed};
use crate::air::{DataId, DataItem, Item, Linkage, Shape};
use crate::catalog::{Constant, Type};
use crate::diag::{Code, Diagnostic};

impl Cursor<'_> {
    /// Consumes a `const` that is not the name of the data.
    pub(super) fn eat_const(&mut self) -> bool {
        let is_name = match [1, 2].map(|ahead| self.peek(ahead)) {
            ["=" | "\n" | "", _] => true,
            ["align", next] => next.starts_with(|c: char| c.is_ascii_digit()),
            _ => false,
        };
        !is_name && self.eat("const")
    }

    /// What may follow an address: `+ N` or `- N`, with or without the space.
    fn addend(&mut self) -> Parsed<i32> {
        let span = self.span();
        let sign = ["+", "-"].into_iter().find(|&sign| self.eat(sign));
        if sign.is_none() && !self.peek(0).starts_with(['+', '-']) {
            return Ok(0);
        }
        let text = format!("{}{}", sign.unwrap_or_default(), self.word("a number")?);
        let number = Constant::parse(Type::I64, text.trim_start_matches('+'));
        number.and_then(|number| i32::try_from(number.bits().cast_signed()).ok()).ok_or_else(|| {
            Diagnostic::new(Code::BadLiteral, format!("`{text}` is not an offset of 32 bits")).at(span)
        })
    }

    /// The literal of an integer of so many bytes, signed or not.
    fn narrow_integer(&mut self, bytes: u32) -> Parsed<DataItem> {
        let (span, word, bits) = (self.span(), self.peek(0), bytes * u8::BITS);
        let value = self.literal(Type::I64)?.bits().cast_signed();
        if !(-1 << (bits - 1)..1 << bits).contains(&value) {
            return Err(
                Diagnostic::new(Code::BadLiteral, format!("`{word}` does not fit in {bits} bits")).at(span)
            );
        }
        Ok(DataItem::Bytes(value.to_le_bytes()[..bytes as usize].to_vec()))
    }
}

impl Parser<'_> {
    /// Reads what follows the name. A list is left for [`Parser::data_items`], since it may name what comes later.
    pub(super) fn data(&mut self, data: DataId, linkage: Linkage) -> Parsed<()> {
        if linkage == Linkage::Import {
            return Ok(());
        }
        if self.cursor.eat("align") {
            self.module.data_mut(data).align = self.cursor.number()?;
        }
        self.cursor.expect("=")?;
        if self.cursor.peek(0) == "[" {
            self.put_off(Item::Data(data));
        } else {
            self.module.data_mut(data).items = vec![DataItem::Bytes(self.cursor.bytes()?)];
        }
        Ok(())
    }

    pub(super) fn data_items(&mut self, data: DataId) -> Parsed<()> {
        let items = &self.items;
        self.module.data_mut(data).items = self.cursor.list("[", "]", |cursor| {
            Ok(if cursor.peek(0).starts_with('"') {
                DataItem::Bytes(cursor.bytes()?)
            } else if cursor.eat("addr") {
                let symbol = items.find(cursor, "data, global or function", Item::symbol)?;
                DataItem::Address(symbol, cursor.addend()?)
            } else if cursor.peek(1) != "null" && cursor.eat("func") {
                DataItem::Func(items.find(cursor, "function", Item::function)?)
            } else if cursor.eat("zero") {
                DataItem::Zero(cursor.number()?)
            } else if let Some(integer) = Shape::narrow_integer(cursor.peek(0)) {
                cursor.at += 1;
                cursor.narrow_integer(integer.size)?
            } else {
                DataItem::Value(cursor.constant()?)
            })
        })?;
        Ok(())
    }
}
