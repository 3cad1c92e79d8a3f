-- What an account is called in the company's own general ledger.
CREATE TABLE account_number (
    code     identifier NOT NULL REFERENCES chart_account,
    -- NULL for every currency that has no number of its own.
    currency identifier,
    number   text NOT NULL CHECK (number <> ''),
    UNIQUE NULLS NOT DISTINCT (code, currency)
);

-- Subtotals within an account's busy day, so that a statement can be opened anywhere in it. They are a cache.
CREATE TABLE statement_mark (
    account_id     integer NOT NULL REFERENCES account,
    business_day   date NOT NULL,
    journal_id     bigint NOT NULL,
    -- That day's debits less its credits, in the journals before this one.
    net_minor      numeric(38) NOT NULL,
    -- The whole day's debits plus its credits when the mark was made. Any later entry raises that sum, so a
    -- mark is used only while the two are equal.
    turnover_minor numeric(38) NOT NULL,
    PRIMARY KEY (account_id, business_day, journal_id)
);
