//! What the rows of dates do. A date is its count of days from 1970-01-01, and lies in the years 1 to 9999.

use std::ops::RangeInclusive;

use jiff::SignedDuration;
pub use jiff::civil::Date;

use super::TrapKind;

const EPOCH: Date = Date::constant(1970, 1, 1);
const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;
const HOURS_IN_DAY: i64 = 24;

/// The date with this count of days, if it is in range.
pub fn of_days(days: i64) -> Result<i32, TrapKind> {
    if DAYS.contains(&days) { Ok(days as i32) } else { Err(TrapKind::DateOutOfRange) }
}

/// Its count of days, which may lie outside the range that [`of_days`] accepts.
pub fn days(date: Date) -> i64 {
    date.duration_since(EPOCH).as_hours() / HOURS_IN_DAY
}

/// The year, month and day of a date that is in range.
pub fn civil(days: i32) -> Result<Date, TrapKind> {
    for_host(of_days(days.into())?).ok_or(TrapKind::DateOutOfRange)
}

/// As [`civil`], but it also takes the years before 1: the host may pass such a date in, and get it back.
pub fn for_host(days: i32) -> Option<Date> {
    EPOCH.checked_add(SignedDuration::from_hours(i64::from(days) * HOURS_IN_DAY)).ok()
}

/// Takes only `YYYY-MM-DD`. jiff would also drop a time of day, whose zone may make it another date.
pub fn parse(text: &str) -> Result<i32, TrapKind> {
    if !matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]) {
        return Err(TrapKind::InvalidDate);
    }
    let date = text.parse().map_err(|_| TrapKind::InvalidDate)?;
    of_days(days(date))
}

/// For a date that Wist has made, or has been given by the host.
pub fn of_program(days: i32) -> Date {
    for_host(days).expect("Wist makes no date past those of jiff")
}
