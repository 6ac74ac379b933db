//! Tables in which a key may stand only once. Serde would keep the last value and drop the others.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};

use crate::text::headline;

pub(super) fn keys<'de, D, V>(reader: D) -> Result<BTreeMap<String, V>, D::Error>
where
    D: Deserializer<'de>,
    V: Deserialize<'de>,
{
    reader.deserialize_map(Table(PhantomData))
}

struct Table<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for Table<V> {
    type Value = BTreeMap<String, V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut table = BTreeMap::new();
        while let Some((key, value)) = entries.next_entry::<String, V>()? {
            if table.contains_key(&key) {
                return Err(A::Error::custom(format!(
                    "`{}` is given twice; keep one",
                    headline(&key, 60)
                )));
            }
            table.insert(key, value);
        }
        Ok(table)
    }
}
