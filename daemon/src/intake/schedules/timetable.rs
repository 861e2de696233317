//! When a cron expression fires: Unix meaning and time zones, on top of the `cron` crate.
//!
//! The crate only ever sees wall-clock times, passed off as UTC. Turning them into instants is done here, because the
//! crate loses a time that daylight saving skips and yields a repeated one twice.

use std::num::NonZeroUsize;

use chrono::{DateTime, MappedLocalTime, NaiveDateTime, TimeDelta, TimeZone, Utc, Weekday};
use chrono_tz::{GapInfo, Tz};
use clerkd_books::{Result, names, refuse};
use cron::{Schedule, TimeUnitSpec};

const FIELDS: [&str; 5] =
    ["second (0-59)", "minute (0-59)", "hour (0-23)", "day of the month (1-31)", "month (1-12 or jan-dec)"];
/// The crate counts weekdays from 1.
const ANY_WEEKDAY: &str = "1-7";

pub(crate) struct Timetable {
    /// Two if either the day of the month or the weekday is enough.
    alternatives: Vec<Schedule>,
    pub(crate) zone: Tz,
    /// Nothing is made up for a skipped hour, since the next hour does the same.
    is_hourly: bool,
    /// Fires in both passes of a repeated hour.
    has_rhythm: bool,
}

impl Timetable {
    pub(super) fn new(expression: &str, zone: Tz) -> Result<Self> {
        let fields: Vec<_> = spelled_out(expression.trim()).split_whitespace().collect();
        let (time, day, month, weekday) = match fields[..] {
            [minute, hour, day, month, weekday] => (["0", minute, hour], day, month, weekday),
            [second, minute, hour, day, month, weekday] => ([second, minute, hour], day, month, weekday),
            _ => refuse!(
                "it needs five fields (minute, hour, day, month, weekday) as in \"0 2 * * 1-5\", six with leading \
                 seconds, or one of @hourly, @daily, @weekly, @monthly and @yearly"
            ),
        };
        let [second, minute, hour] = time;
        for (position, field) in [second, minute, hour, day, month].into_iter().enumerate() {
            let mut alone = ["*", "*", "*", "*", "*", ANY_WEEKDAY];
            alone[position] = field;
            if alone.join(" ").parse::<Schedule>().is_err() {
                refuse!("\"{}\" is not valid as the {}", names::shortened(field), FIELDS[position]);
            }
        }
        let Some(weekdays) = weekdays(weekday) else {
            refuse!(
                "\"{}\" is not valid as the weekday (0-7 or sun-sat; 0 and 7 are Sunday)",
                names::shortened(weekday)
            );
        };
        let days = match day.starts_with(['*', '?']) || weekday.starts_with(['*', '?']) {
            true => vec![(day, &*weekdays)],
            false => vec![(day, ANY_WEEKDAY), ("*", &*weekdays)],
        };
        let parse = |(day, weekdays)| format!("{second} {minute} {hour} {day} {month} {weekdays}").parse().ok();
        let alternatives: Vec<Schedule> = days.into_iter().filter_map(parse).collect();
        let is_hourly = alternatives.iter().all(|schedule| schedule.hours().is_all());
        let timetable = Self { alternatives, zone, is_hourly, has_rhythm: is_hourly || minute.contains(['*', '/']) };
        if timetable.next(DateTime::UNIX_EPOCH).is_none() {
            refuse!("it can never fire, since those months have no such day");
        }
        Ok(timetable)
    }

    /// The first firing after this instant.
    pub(crate) fn next(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let wall = after.with_timezone(&self.zone).naive_local();
        // In the first pass of a repeated hour, times that the clock has shown already are still to come.
        let rewound = match self.zone.from_local_datetime(&wall) {
            MappedLocalTime::Ambiguous(first, second) if first == after => Some(wall - (second - first)),
            _ => None,
        };
        let first_from = |wall| self.walls_after(wall).flat_map(|wall| self.instants(wall)).find(|at| *at > after);
        rewound.into_iter().chain([wall]).filter_map(first_from).min()
    }

    /// The last firing after one instant and up to another. It bisects, as years of seconds may lie between.
    pub(super) fn last(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let next = |after| self.next(after).filter(|at| *at <= until);
        let (mut last, mut none_after) = (next(after)?, until);
        while none_after - last >= TimeDelta::seconds(1) {
            let middle = last + (none_after - last) / 2;
            match next(middle) {
                Some(later) => last = later,
                None => none_after = middle,
            }
        }
        Some(last)
    }

    fn walls_after(&self, wall: NaiveDateTime) -> impl Iterator<Item = NaiveDateTime> {
        let next = |wall: &NaiveDateTime| {
            let each = self.alternatives.iter().filter_map(|schedule| schedule.after(&wall.and_utc()).next());
            each.min().map(|at| at.naive_utc())
        };
        std::iter::successors(next(&wall), next)
    }

    fn instants(&self, wall: NaiveDateTime) -> impl Iterator<Item = DateTime<Utc>> {
        let instants = match self.zone.from_local_datetime(&wall) {
            MappedLocalTime::Single(only) => [Some(only), None],
            MappedLocalTime::Ambiguous(first, second) => [Some(first), self.has_rhythm.then_some(second)],
            MappedLocalTime::None if self.is_hourly => [None, None],
            MappedLocalTime::None => [GapInfo::new(&wall, &self.zone).and_then(|gap| gap.end), None],
        };
        instants.into_iter().flatten().map(|at| at.to_utc())
    }
}

fn spelled_out(expression: &str) -> &str {
    match &*expression.to_lowercase() {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        _ => expression,
    }
}

/// A Unix weekday field as a list of the crate's numbers. A range may run over the weekend, as `fri-mon` does.
fn weekdays(field: &str) -> Option<String> {
    let day = |text: &str| match text.parse::<Weekday>() {
        Ok(name) => Some(name.num_days_from_sunday()),
        Err(_) => text.parse().ok().filter(|number| *number <= 7),
    };
    let mut days = Vec::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (day(first)?, day(last)?),
            None if range == "*" || range == "?" => (0, 6),
            None if range == item => (day(range)?, day(range)?),
            None => (day(range)?, 7),
        };
        let range = first..=if last < first { last + 7 } else { last };
        days.extend(range.step_by(step.parse::<NonZeroUsize>().ok()?.get()).map(|day| (day % 7 + 1).to_string()));
    }
    Some(days.join(","))
}

#[cfg(test)]
mod tests;
