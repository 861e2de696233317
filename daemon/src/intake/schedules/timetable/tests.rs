use chrono::{Datelike, Offset, Timelike};
use chrono_tz::{America, Australia, Europe, Pacific, UTC};
use fastrand::Rng;

use super::*;

const MINUTE: TimeDelta = TimeDelta::minutes(1);

fn at(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

fn firings(timetable: &Timetable, after: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
    std::iter::successors(timetable.next(after), |last| timetable.next(*last))
}

/// The next three firings in Copenhagen, by its clocks.
fn next_three(expression: &str, after: &str) -> String {
    let timetable = Timetable::new(expression, Europe::Copenhagen).unwrap();
    let shown = |at: DateTime<Utc>| at.with_timezone(&timetable.zone).format("%a %-d %H:%M%:::z").to_string();
    firings(&timetable, at(after)).take(3).map(shown).collect::<Vec<_>>().join(", ")
}

#[test]
fn weekdays_and_days_mean_what_they_mean_on_unix() {
    for (expression, expected) in [
        ("0 2 * * 1-5", "Fri 8 02:00+01, Mon 11 02:00+01, Tue 12 02:00+01"),
        ("0 2 * * 0", "Sun 10 02:00+01, Sun 17 02:00+01, Sun 24 02:00+01"),
        ("0 2 * * 6-7", "Sat 9 02:00+01, Sun 10 02:00+01, Sat 16 02:00+01"),
        ("0 2 ? JAN Sat-Mon", "Sat 9 02:00+01, Sun 10 02:00+01, Mon 11 02:00+01"),
        ("0 2 13 * fri", "Fri 8 02:00+01, Wed 13 02:00+01, Fri 15 02:00+01"),
        ("0 2 */2 * fri", "Fri 15 02:00+01, Fri 29 02:00+01, Fri 5 02:00+01"),
        ("0 2 31 2 mon", "Mon 1 02:00+01, Mon 8 02:00+01, Mon 15 02:00+01"),
        ("0 0 29 2 *", "Tue 29 00:00+01, Sun 29 00:00+01, Fri 29 00:00+01"),
        ("@weekly", "Sun 10 00:00+01, Sun 17 00:00+01, Sun 24 00:00+01"),
        ("@monthly", "Mon 1 00:00+01, Mon 1 00:00+01, Thu 1 00:00+02"),
    ] {
        assert_eq!(next_three(expression, "2027-01-07T12:00:00Z"), expected, "{expression}");
    }
}

#[test]
fn a_skipped_time_runs_after_the_gap_and_a_repeated_one_runs_once_unless_there_is_a_rhythm() {
    for (expression, after, expected) in [
        ("30 2 * * *", "2027-03-27T00:00:00Z", "Sat 27 02:30+01, Sun 28 03:00+02, Mon 29 02:30+02"),
        ("0 2,3 * * *", "2027-03-28T00:00:00Z", "Sun 28 03:00+02, Mon 29 02:00+02, Mon 29 03:00+02"),
        ("30 * * * *", "2027-03-28T00:00:00Z", "Sun 28 01:30+01, Sun 28 03:30+02, Sun 28 04:30+02"),
        ("30 2 * * *", "2027-10-30T00:00:00Z", "Sat 30 02:30+02, Sun 31 02:30+02, Mon 1 02:30+01"),
        ("30 2 * * *", "2027-10-31T01:10:00Z", "Mon 1 02:30+01, Tue 2 02:30+01, Wed 3 02:30+01"),
        ("*/30 * * * *", "2027-10-31T00:10:00Z", "Sun 31 02:30+02, Sun 31 02:00+01, Sun 31 02:30+01"),
        ("@hourly", "2027-10-30T23:30:00Z", "Sun 31 02:00+02, Sun 31 02:00+01, Sun 31 03:00+01"),
    ] {
        assert_eq!(next_three(expression, after), expected, "{expression} after {after}");
    }
}

#[test]
fn the_last_of_a_decade_of_seconds_is_found_at_once() {
    let timetable = Timetable::new("*/20 * * * * *", UTC).unwrap();
    assert_eq!(timetable.next(at("2027-01-01T00:00:19.999Z")), Some(at("2027-01-01T00:00:20Z")));
    let last = timetable.last(at("2027-01-01T00:00:00Z"), at("2037-01-01T00:00:59.5Z"));
    assert_eq!(last, Some(at("2037-01-01T00:00:40Z")));
}

#[test]
fn a_wrong_expression_is_refused_with_the_field_at_fault() {
    for (expression, expected) in [
        ("", "five fields"),
        ("@reboot", "five fields"),
        ("0 0 0 1 1 * 2030", "five fields"),
        ("*/90 * * * *", "as the minute"),
        ("1, 2 * * *", "as the minute"),
        ("** * * * *", "as the minute"),
        ("0 24 * * *", "as the hour"),
        ("0 0 L * *", "as the day of the month"),
        ("0 0 * 0 *", "as the month"),
        ("0 0 * * 8", "as the weekday"),
        ("0 0 * * */0", "as the weekday"),
        ("0 0 30 2 *", "never fire"),
        ("0 0 31 4,6 *", "never fire"),
    ] {
        let refusal = Timetable::new(expression, UTC).err().unwrap().to_string();
        assert!(refusal.contains(expected), "{expression}: {refusal}");
    }
}

/// A field as it is written, and the values that it is meant to have.
struct Field(String, Vec<u32>);

impl Field {
    /// `likely` is a value near the time under test.
    fn random(rng: &mut Rng, least: u32, most: u32, likely: u32) -> Self {
        let (low, high, step) = (rng.u32(least..=likely), rng.u32(likely..=most), rng.usize(2..=most as usize / 2));
        match rng.u8(..7) {
            0 | 1 => Self("*".to_owned(), (least..=most).collect()),
            2 => Self(format!("*/{step}"), (least..=most).step_by(step).collect()),
            3 => Self(format!("{low}-{high}"), (low..=high).collect()),
            4 => Self(format!("{low}-{high}/{step}"), (low..=high).step_by(step).collect()),
            5 => Self(format!("{high},{low}"), vec![low, high]),
            _ => Self(likely.to_string(), vec![likely]),
        }
    }
}

/// Watches the zone's clock minute by minute, as a Unix cron daemon does.
fn oracle(fields: &[Field; 5], zone: Tz, after: DateTime<Utc>, until: DateTime<Utc>) -> Vec<DateTime<Utc>> {
    let [minute, hour, day, month, weekday] = fields;
    let matches = |wall: NaiveDateTime| {
        let on_day = day.1.contains(&wall.day());
        let on_weekday = weekday.1.iter().any(|it| it % 7 == wall.weekday().num_days_from_sunday());
        let needs_both = day.0.starts_with('*') || weekday.0.starts_with('*');
        let on_date = if needs_both { on_day && on_weekday } else { on_day || on_weekday };
        minute.1.contains(&wall.minute()) && hour.1.contains(&wall.hour()) && month.1.contains(&wall.month()) && on_date
    };
    let (is_hourly, clock) = (hour.1.len() == 24, |at: DateTime<Utc>| at.with_timezone(&zone).naive_local());
    let (mut now, mut highest, mut fired) = (after, clock(after), Vec::new());
    while now < until {
        now += MINUTE;
        let wall = clock(now);
        let mut jumped = (1..(wall - highest).num_minutes()).map(|minutes| highest + TimeDelta::minutes(minutes));
        let is_due = matches(wall) && (wall > highest || is_hourly || minute.0.contains(['*', '/']));
        if is_due || (!is_hourly && jumped.any(matches)) {
            fired.push(now);
        }
        highest = highest.max(wall);
    }
    fired
}

/// The hours in which the zone's clocks change.
fn changes(zone: Tz, year: i32) -> Vec<DateTime<Utc>> {
    let offset = |at: DateTime<Utc>| at.with_timezone(&zone).offset().fix();
    let hours = (0..365 * 24).map(|hour| at(&format!("{year}-01-01T00:00:00Z")) + TimeDelta::hours(hour));
    hours.filter(|hour| offset(*hour) != offset(*hour + TimeDelta::hours(1))).collect()
}

#[test]
fn random_expressions_fire_when_a_daemon_that_watches_the_clock_would() {
    // Lord Howe moves by half an hour, Santiago and Havana at midnight, and Apia once left out a whole day.
    let zones = [Europe::Copenhagen, America::New_York, Australia::Lord_Howe, America::Santiago, America::Havana];
    let years = zones.map(|zone| (zone, 2027)).into_iter().chain([(Pacific::Apia, 2011)]);
    let changes: Vec<_> =
        years.flat_map(|(zone, year)| changes(zone, year).into_iter().map(move |at| (zone, at))).collect();
    let mut compared = 0;
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (zone, change) = changes[rng.usize(..changes.len())];
        let near = change.with_timezone(&zone).naive_local() + TimeDelta::minutes(rng.i64(0..120));
        let fields = [
            Field::random(rng, 0, 59, near.minute()),
            Field::random(rng, 0, 23, near.hour()),
            Field::random(rng, 1, 31, near.day()),
            Field::random(rng, 1, 12, near.month()),
            Field::random(rng, 0, 7, near.weekday().number_from_monday()),
        ];
        let expression = fields.each_ref().map(|field| &*field.0).join(" ");
        let (after, until) = (change - TimeDelta::days(1), change + TimeDelta::days(2));
        let (expected, case) = (oracle(&fields, zone, after, until), format!("seed {seed}: {expression} in {zone}"));
        let Ok(timetable) = Timetable::new(&expression, zone) else {
            assert_eq!(expected, [] as [DateTime<Utc>; 0], "{case}");
            continue;
        };
        assert_eq!(firings(&timetable, after).take_while(|at| *at <= until).collect::<Vec<_>>(), expected, "{case}");
        for _ in 0..10 {
            let now = change + TimeDelta::milliseconds(rng.i64(-3_600_000..3 * 3_600_000));
            let (past, coming) = expected.split_at(expected.partition_point(|at| *at <= now));
            assert_eq!(timetable.last(after, now).as_ref(), past.last(), "{case}, until {now}");
            assert_eq!(timetable.next(now).filter(|at| *at <= until).as_ref(), coming.first(), "{case}, after {now}");
        }
        compared += expected.len();
    }
    assert!(compared > 10_000, "only {compared} firings were compared");
}
