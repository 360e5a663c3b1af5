"""Everyday questions about an export of deliveries: dates, text, patterns, percentiles, windows and sorts. For
generate.py.

Each gives a column `x`, which is folded to one row, so that the time is not that of handing rows to Python.
"""

from events import define_draws

ROWS_AT_SCALE_1 = 3_000_000

COLUMNS = {
    "parcel": "row",
    "sent": "timestamp '2023-03-01' + to_seconds(row * 60000000 // $rows + pick(row, 'late', 3000))",
    "sender": "word(account, 'name') || '.' || account || '@' || word(account, 'domain') || '.example'",
    "depot": "upper(word(pick(row, 'depot', 60), 'depot')[:3]) || pick(row, 'depot', 60)",
    "service": "['standard', 'express', 'economy', 'freight'][1 + skewed(row, 'service', 4, 2)]",
    "street": """(1 + pick(place, 'number', 240)) || ' ' || upper(word(place, 1)[:1]) || word(place, 1)[2:] || ' '
        || ['Road', 'Street', 'Lane'][1 + place % 3] || ', ' || upper(md5(place::text)[:4]) || '-' || place % 1000""",
    "item": "word(product, 2) || ' ' || upper(word(product, 3)) || ' (size ' || product % 50 || ')'",
    "attempts": "1 + skewed(row, 'attempts', 4, 6)",
    "grams": "20 + skewed(row, 'grams', 400000, 4)",
    "hours": "(2 - ln((1 + pick(row, 'hours', 1e9)) / 1e9) * 30)::decimal(15, 2)",
    "price": "case when pick(row, 'free', 20) > 0 then (3 + skewed(row, 'price', 30000, 2) / 100)::decimal(15, 2) end",
}

QUESTIONS = {
    "Median": "select quantile_disc(grams, 0.5) as x from parcels",
    "Percentiles by depot": """select quantile_disc(hours, 0.25) + quantile_disc(hours, 0.95) as x
        from parcels group by depot""",
    "Median for each sender": "select median(grams) as x from parcels group by sender",
    "By week": "select sum(price) as x from parcels group by date_trunc('week', sent), service",
    "By day's name": "select sum(grams) as x from parcels group by dayname(sent), hour(sent)",
    "Buckets": "select count(*) * max(hours) as x from parcels group by floor(hours / 6)",
    "Maths": "select sum(sqrt(grams) + ln(hours) + round(price, 1)) as x from parcels",
    "Mean unit price": "select round(avg(price / attempts), 2) as x from parcels group by depot",
    "Net of tax": "select round(price / (1 + (2 * attempts + 5) / 100), 2) as x from parcels",
    "Median and depots": "select median(grams) + count(distinct depot) as x from parcels group by service",
    "Cleaned text": "select sum(grams) as x from parcels group by upper(trim(item, '()'))",
    "Mail domains": "select sum(grams) as x from parcels group by split_part(sender, '@', 2)",
    "Extract": "select sum(grams) as x from parcels group by regexp_extract(street, ', ([0-9A-F]{2})', 1)",
    "Pattern": "select sum(grams) as x from parcels where regexp_matches(street, '^[0-9]+ (Film|Map) (Road|Lane)')",
    "ILIKE": "select sum(grams) as x from parcels where street ilike '%sport%ab%'",
    "Replace": "select sum(length(replace(street, 'Street', 'St'))) as x from parcels",
    "Text to number": "select sum(cast(split_part(street, ' ', 1) as integer)) as x from parcels",
    "Filtered aggregates": """select count(*) filter (where attempts > 1) + sum(case when service = 'express'
        then grams else 0 end) as x from parcels group by depot, cast(sent as date)""",
    "Distinct counts": "select count(distinct sender) + count(distinct street) as x from parcels group by service",
    "Cube": "select sum(grams) as x from parcels group by cube (depot, service, attempts)",
    "Gaps": """select grams - lag(grams) over (partition by sender order by sent, parcel) as x from parcels""",
    "Running total": "select sum(grams) over (partition by depot order by parcel) as x from parcels",
    "Moving maximum": """select max(hours) over (order by parcel rows between 30 preceding and 30 following) as x
        from parcels""",
    "Dense rank": "select dense_rank() over (order by grams desc) % 100 * attempts as x from parcels",
    "Heaviest for each": """select hours as x from parcels
        qualify row_number() over (partition by street order by grams desc, parcel) = 1""",
    "Deep page": "select grams as x from parcels order by street, parcel limit 500 offset 20000",
    "Repeats": "select count(*) * max(grams) as x from parcels group by sender, street having count(*) > 1",
    "First month": """select count(*) as x from (select min(sent) as first from parcels group by sender) as senders
        group by date_trunc('month', first)""",
}


def make_everyday(db, scale):
    rows = round(ROWS_AT_SCALE_1 * scale)
    define_draws(db)
    columns = ", ".join(f"{value} as {name}" for name, value in COLUMNS.items()).replace("$rows", str(rows))
    db.execute(
        f"""create table parcels as select {columns} from (
            select row, skewed(row, 'account', {rows // 25}, 2) as account,
                skewed(row, 'place', {rows // 5}, 3) as place, skewed(row, 'product', 9000, 2) as product
            from range({rows}) as numbers(row))"""
    )
    # A large double has few places, and answers.py would then take it for an exact number.
    fold = "select count(*), ln(2 + abs(avg(x))) as a, ln(2 + avg(x * 1e0 * x)) as b from ({}) as answers"
    return {name: fold.format(sql) for name, sql in QUESTIONS.items()}
