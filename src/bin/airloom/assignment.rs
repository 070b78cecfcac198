//! One `--set NAME[:TYPE]=VALUE`, or `--set NAME:TYPE`, which only declares an input.

use std::str::FromStr;

use airloom::catalog::{Constant, Type, whole_number};
use airloom::diag::describe_char;
use airloom::front::wist::ValueType;
use airloom::runtime::Value;

use crate::output::{Failure, usage};

/// One `--set`. Its value is read once its type is known.
#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    pub ty: Option<Type>,
    pub value: Option<String>,
}

impl FromStr for Assignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Assignment, String> {
        let (target, value) =
            text.split_once('=').map_or((text, None), |(target, value)| (target, Some(value)));
        if value.is_none() && !target.contains(':') {
            return Err("expected NAME=VALUE, NAME:TYPE=VALUE or NAME:TYPE".to_owned());
        }
        let (name, ty) = target.split_once(':').map_or((target, None), |(name, ty)| (name, Some(ty.trim())));
        let named = |spelling| {
            let names = Type::ALL.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
            let ty = ValueType::named(spelling).map(|ty| ty.air());
            ty.ok_or_else(|| format!("unknown type; expected one of: {names}"))
        };
        let name = name.trim().to_owned();
        if name.is_empty() {
            return Err("the name before `=` is missing".to_owned());
        }
        Ok(Assignment { name, ty: ty.map(named).transpose()?, value: value.map(str::to_owned) })
    }
}

impl Assignment {
    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    /// Its value as a `ty`.
    pub fn read(&self, ty: Type) -> Result<Value, Failure> {
        let (name, text) = (&self.name, self.text().trim());
        let refuse = |cause| usage(format!("--set {name}: {cause}"));
        if let Some(written) = self.ty.filter(|&written| written != ty) {
            return Err(refuse(format!("the program declares it as {ty}, not {written}")));
        } else if ty == Type::Str {
            return Ok(self.text().into());
        } else if ty == Type::Date {
            return match text.parse::<airloom::Date>() {
                // jiff takes other forms too, and would drop a time of day.
                Ok(date) if date.year() > 0 && date.to_string() == text => Ok(date.into()),
                _ => Err(refuse(format!("`{text}` is no date of the form YYYY-MM-DD"))),
            };
        }
        let lowered = text.to_ascii_lowercase();
        let is_integer = matches!(ty, Type::I32 | Type::I64);
        let whole = whole_number(&lowered).filter(|_| is_integer);
        let constant = match whole {
            // AIR text would also take the unsigned range, and 3000000000 must not turn negative here.
            // Hexadecimal stays a pattern of bits.
            Some(number) if ty == Type::I32 => i32::try_from(number).ok().map(Constant::from),
            Some(number) => i64::try_from(number).ok().map(Constant::from),
            None => Constant::parse(ty, &lowered),
        };
        let value = constant.map(Value::from).ok_or_else(|| refuse(cause(text, ty, whole.is_some())))?;
        self.check_rounding(&lowered, &value).map_err(refuse)?;
        Ok(value)
    }

    /// A float may round a fraction. It must not change digits that are written out before the point, nor become zero.
    fn check_rounding(&self, text: &str, value: &Value) -> Result<(), String> {
        let number = match *value {
            Value::F32(number) if number.is_finite() => f64::from(number.abs()),
            Value::F64(number) if number.is_finite() => number.abs(),
            _ => return Ok(()),
        };
        let (name, ty) = (&self.name, value.ty());
        let mantissa = text.split('e').next().unwrap_or_default();
        if number == 0.0 && mantissa.contains(|c| matches!(c, '1'..='9')) {
            return Err(format!("`{text}` is too small for {ty}, and would become 0"));
        }
        let digits = if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        if mantissa != text || number < (1u64 << digits) as f64 {
            return Ok(());
        }
        let written = whole_digits(text);
        let is_exact = written == format!("{number:.0}");
        let prints_so = written == whole_digits(&value.to_string());
        let fits = match self.ty {
            Some(_) => is_exact || prints_so,
            // No type says that it is a float, and what 64 bits could hold may well be an id.
            None => prints_so && (is_exact || written.parse::<u64>().is_err()),
        };
        if fits {
            return Ok(());
        }
        let as_integer =
            written.parse::<i64>().map_or(String::new(), |_| format!("an integer is `{name}:i64`, and "));
        Err(format!(
            "`{text}` has more digits than {ty} keeps; {as_integer}a rounded number is written as `{:e}`",
            if text.starts_with('-') { -number } else { number }
        ))
    }
}

/// The digits before the point, without leading zeros.
fn whole_digits(text: &str) -> String {
    let digits = text.chars().take_while(|&c| c != '.').filter(char::is_ascii_digit);
    digits.skip_while(|&c| c == '0').collect()
}

/// Why `text` is no value of the type.
fn cause(text: &str, ty: Type, is_whole: bool) -> String {
    let is_number = text.replace('_', "").parse::<f64>().is_ok();
    if let Some((what, mend)) = text.chars().find(|c| !c.is_ascii()).map(describe_char) {
        return format!("`{text}` holds a {what}{}", mend.map_or(String::new(), |mend| format!("; {mend}")));
    }
    match ty {
        _ if text.is_empty() => format!("the value is empty; expected one of type {ty}"),
        Type::Bool => format!("`{text}` is not a bool; write true or false"),
        Type::Ptr => format!("`{text}` is not a ptr; write an address or null"),
        Type::Ref | Type::Func => format!("`{text}` is not a {ty}; write null"),
        Type::Exn => format!("`{text}` is not an {ty}; write null"),
        _ if text.contains(',') => {
            format!("`{text}` holds a comma; write a decimal point as `.`, and thousands without one")
        }
        _ if text.contains([' ', '\'']) && text.replace([' ', '\''], "").parse::<f64>().is_ok() => {
            format!("`{text}` has its digits in groups; write them together, or with `_` between")
        }
        _ if text.ends_with('%') => {
            format!("`{text}` is a percentage; write it without `%`, as the program expects it")
        }
        Type::Dec if is_number && !text.contains('_') => {
            format!("no decimal holds `{text}`: one has 28 or 29 digits, and at most 28 places")
        }
        _ if is_number && Constant::parse(ty, &text.replace('_', "")).is_some() && !is_whole => {
            format!("`{text}` holds a `_` that is not between digits")
        }
        _ if is_whole || is_number && ty.is_float() => format!("`{text}` is out of the range of {ty}"),
        _ if is_number => format!("`{text}` is not a whole number, which {ty} needs"),
        _ => format!("`{text}` is not a number of type {ty}"),
    }
}
