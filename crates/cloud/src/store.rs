use grabli_history::{ExchangeNo, Reading, Row};
use rusqlite::Connection;

use crate::Error;
use crate::ingest::Origin;

/// The database itself refuses a second row with one key. A row with no key is always new.
const SCHEMA: &str = "
    CREATE TABLE readings (
        id       INTEGER PRIMARY KEY,
        device   INTEGER NOT NULL,
        key      TEXT,
        exchange INTEGER NOT NULL,
        reading  TEXT NOT NULL,
        UNIQUE (device, key)
    ) STRICT";

pub(crate) struct Store(Connection);

impl Store {
    pub(crate) fn open() -> Result<Self, Error> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self(connection))
    }

    /// False for a repeat.
    pub(crate) fn insert(
        &self,
        origin: &Origin,
        key: Option<&str>,
        reading: &Reading,
    ) -> Result<bool, Error> {
        let mut insert = self.0.prepare_cached(
            "INSERT OR IGNORE INTO readings (device, key, exchange, reading) VALUES (?, ?, ?, ?)",
        )?;
        Ok(insert.execute((
            origin.instance,
            key,
            origin.exchange,
            serde_json::to_string(reading)?,
        ))? == 1)
    }

    pub(crate) fn rows_after(&self, known: usize) -> Result<Vec<Row>, Error> {
        let mut select = self
            .0
            .prepare_cached("SELECT exchange, reading FROM readings WHERE id > ? ORDER BY id")?;
        let rows = select.query_and_then([known as i64], |row| {
            let reading = serde_json::from_str(&row.get::<_, String>(1)?)?;
            Ok(Row { exchange: ExchangeNo(row.get(0)?), reading })
        })?;
        rows.collect()
    }
}
