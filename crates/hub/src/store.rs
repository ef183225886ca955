//! All the SQL. A status is a [`Status`] by number, and those below 2 are still open.

use std::path::Path;

use rusqlite::types::{FromSql, Type};
use rusqlite::{Connection, Error, OptionalExtension, Params, Result, Row};

use crate::{Delivery, DeliveryId, Event, EventId, Group, PublicationNo, Standing, Status, Time};

/// With no syncing, the file outlives the hub's process, but not its host's power.
const SCHEMA: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS members (
        name  TEXT NOT NULL,
        event TEXT NOT NULL,
        UNIQUE (name, event)
    ) STRICT;
    CREATE TABLE IF NOT EXISTS publications (
        id       INTEGER PRIMARY KEY,
        event    TEXT,
        name     TEXT,
        kind     TEXT NOT NULL,
        data     TEXT NOT NULL,
        cron     TEXT,
        lifetime INTEGER NOT NULL,
        due      INTEGER
    ) STRICT;
    CREATE TABLE IF NOT EXISTS deliveries (
        id          INTEGER PRIMARY KEY,
        publication INTEGER NOT NULL,
        event       TEXT NOT NULL,
        due         INTEGER NOT NULL,
        expires     INTEGER NOT NULL,
        status      INTEGER NOT NULL DEFAULT 0,
        attempts    INTEGER NOT NULL DEFAULT 0,
        again       INTEGER
    ) STRICT;
    CREATE INDEX IF NOT EXISTS scheduled ON publications (due) WHERE due IS NOT NULL;
    CREATE INDEX IF NOT EXISTS published ON deliveries (publication, status);
    CREATE INDEX IF NOT EXISTS queued ON deliveries (event) WHERE status < 2;
    CREATE INDEX IF NOT EXISTS expiring ON deliveries (expires) WHERE status < 2;
    CREATE INDEX IF NOT EXISTS repeating ON deliveries (again) WHERE again IS NOT NULL";

pub(crate) struct Store(Connection);

/// A publication whose time has come.
pub(crate) struct Due {
    pub publication: PublicationNo,
    pub at: Time,
    pub cron: Option<String>,
}

/// Who may be waiting for a delivery that has changed.
pub(crate) type Touched = (EventId, PublicationNo);

impl Store {
    pub(crate) fn open(file: Option<&Path>) -> Result<Self> {
        let connection = file.map_or_else(Connection::open_in_memory, Connection::open)?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.execute_batch(SCHEMA)?;
        Ok(Self(connection))
    }

    pub(crate) fn begin(&self) -> Result<()> {
        self.change("BEGIN", ())
    }

    pub(crate) fn end(&self, keeps: bool) -> Result<()> {
        self.change(if keeps { "COMMIT" } else { "ROLLBACK" }, ())
    }

    pub(crate) fn set_group(&self, name: &str, group: &Group) -> Result<()> {
        self.change("DELETE FROM members WHERE name = ?", [name])?;
        group.members.iter().try_for_each(|member| {
            self.change("INSERT OR IGNORE INTO members VALUES (?, ?)", [name, member.as_str()])
        })
    }

    pub(crate) fn has_group(&self, name: &str) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM members WHERE name = ?)", [name])
    }

    pub(crate) fn add(&self, event: &Event, due: Time) -> Result<PublicationNo> {
        let sql = "INSERT INTO publications VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id";
        let (id, data) = (event.id.as_ref().map(EventId::as_str), event.data.to_string());
        let row = (id, &event.group, &event.kind, data, &event.cron, event.lifetime(), due.0);
        self.value(sql, row).map(PublicationNo)
    }

    pub(crate) fn first_due(&self, now: Time) -> Result<Option<Due>> {
        let sql = "SELECT id, due, cron FROM publications WHERE due <= ? ORDER BY due, id LIMIT 1";
        self.first(sql, [now.0], |row| {
            let (publication, at) = (PublicationNo(row.get(0)?), Time(row.get(1)?));
            Ok(Due { publication, at, cron: row.get(2)? })
        })
    }

    /// Makes a delivery for the event's id, or for each member that its group now has.
    pub(crate) fn fan_out(&self, publication: PublicationNo) -> Result<Vec<(DeliveryId, EventId)>> {
        let sql = "INSERT INTO deliveries (publication, event, due, expires)
            SELECT id, coalesce(p.event, m.event), due, due + 1000 * lifetime
            FROM publications p LEFT JOIN members m USING (name) WHERE id = ? ORDER BY m.rowid
            RETURNING id, event";
        self.all(sql, [publication.0], |row| Ok((DeliveryId(row.get(0)?), EventId(row.get(1)?))))
    }

    pub(crate) fn set_due(&self, publication: PublicationNo, due: Option<Time>) -> Result<()> {
        let sql = "UPDATE publications SET due = ? WHERE id = ?";
        self.change(sql, (due.map(|it| it.0), publication.0))
    }

    /// None if there is no such publication.
    pub(crate) fn next_due(&self, publication: PublicationNo) -> Result<Option<Option<Time>>> {
        let sql = "SELECT due FROM publications WHERE id = ?";
        self.first(sql, [publication.0], |row| Ok(row.get::<_, Option<_>>(0)?.map(Time)))
    }

    /// The oldest open delivery and its attempts, unless it still has time to be confirmed.
    pub(crate) fn next_for(&self, event: &EventId) -> Result<Option<(Delivery, u32)>> {
        let sql = "SELECT d.id, kind, data, publication, attempts
            FROM (SELECT * FROM deliveries WHERE event = ? AND status < 2 ORDER BY id LIMIT 1) d
            JOIN publications p ON p.id = publication WHERE again IS NULL";
        self.first(sql, [event.as_str()], |row| {
            let data = serde_json::from_str(&row.get::<_, String>(2)?)
                .map_err(|error| Error::FromSqlConversionFailure(2, Type::Text, error.into()))?;
            let (id, publication) = (DeliveryId(row.get(0)?), PublicationNo(row.get(3)?));
            let delivery =
                Delivery { id, kind: row.get(1)?, data, event: event.clone(), publication };
            Ok((delivery, row.get(4)?))
        })
    }

    pub(crate) fn hand_out(&self, id: DeliveryId, again: Time) -> Result<()> {
        let sql =
            "UPDATE deliveries SET status = 1, attempts = attempts + 1, again = ? WHERE id = ?";
        self.change(sql, (again.0, id.0))
    }

    pub(crate) fn status(&self, id: DeliveryId) -> Result<Option<Status>> {
        self.first("SELECT status FROM deliveries WHERE id = ?", [id.0], |row| status(row, 0))
    }

    pub(crate) fn close(&self, id: DeliveryId, status: Status) -> Result<Vec<Touched>> {
        let sql = "UPDATE deliveries SET status = ?, again = NULL WHERE id = ?
            RETURNING event, publication";
        self.all(sql, (status as u8, id.0), touched)
    }

    pub(crate) fn expire(&self, now: Time) -> Result<Vec<Touched>> {
        let sql = "UPDATE deliveries SET status = 3, again = NULL WHERE status < 2 AND expires <= ?
            RETURNING event, publication";
        self.all(sql, [now.0], touched)
    }

    /// Frees for another attempt those whose OK is overdue.
    pub(crate) fn reopen(&self, now: Time) -> Result<Vec<Touched>> {
        let sql =
            "UPDATE deliveries SET again = NULL WHERE again <= ? RETURNING event, publication";
        self.all(sql, [now.0], touched)
    }

    pub(crate) fn open_events(&self) -> Result<Vec<EventId>> {
        let sql = "SELECT DISTINCT event FROM deliveries WHERE status < 2";
        self.all(sql, (), |row| row.get(0).map(EventId))
    }

    pub(crate) fn is_settled(&self, publication: PublicationNo) -> Result<bool> {
        let sql = "SELECT due IS NULL
                AND NOT EXISTS (SELECT 1 FROM deliveries WHERE publication = ?1 AND status < 2)
            FROM publications WHERE id = ?1";
        self.value(sql, [publication.0])
    }

    pub(crate) fn standings(&self, publication: PublicationNo) -> Result<Vec<Standing>> {
        let sql = "SELECT id, event, due, status, attempts FROM deliveries
            WHERE publication = ? ORDER BY id";
        self.all(sql, [publication.0], |row| {
            Ok(Standing {
                id: DeliveryId(row.get(0)?),
                event: EventId(row.get(1)?),
                due: Time(row.get(2)?),
                status: status(row, 3)?,
                attempts: row.get(4)?,
            })
        })
    }

    pub(crate) fn next_deadline(&self) -> Result<Option<Time>> {
        let sql = "SELECT min(at) FROM (
            SELECT min(due) AS at FROM publications WHERE due IS NOT NULL
            UNION ALL SELECT min(expires) FROM deliveries WHERE status < 2
            UNION ALL SELECT min(again) FROM deliveries WHERE again IS NOT NULL)";
        Ok(self.value::<Option<_>>(sql, ())?.map(Time))
    }

    fn change(&self, sql: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params).map(drop)
    }

    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        self.0.prepare_cached(sql)?.query_row(params, |row| row.get(0))
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

fn touched(row: &Row<'_>) -> Result<Touched> {
    Ok((EventId(row.get(0)?), PublicationNo(row.get(1)?)))
}

fn status(row: &Row<'_>, column: usize) -> Result<Status> {
    let number: u8 = row.get(column)?;
    Status::from_repr(number).ok_or(Error::IntegralValueOutOfRange(column, number.into()))
}
