-- A file as it came. An upload waits here, with no import, while someone looks at its preview.
CREATE TABLE original_file (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text NOT NULL,
    source      text NOT NULL CHECK (source IN ('upload', 'command', 'inbox', 'gateway')),
    size_bytes  bigint NOT NULL,
    sha256      identifier NOT NULL,
    received_at timestamptz NOT NULL,
    received_by text NOT NULL,
    -- How it was read, or is to be: its kind, gateway, mapping and forms.
    choices     jsonb NOT NULL,
    -- The preview or import that was last asked for.
    task_id     bigint REFERENCES task ON DELETE SET NULL,
    -- Its columns and first rows, for making a mapping.
    survey      jsonb,
    import_id   bigint UNIQUE REFERENCES import,
    warnings    text[] NOT NULL DEFAULT '{}'
);
CREATE INDEX original_file_by_content ON original_file (sha256);
CREATE INDEX original_file_waiting ON original_file (received_at) WHERE import_id IS NULL;
CREATE INDEX original_file_by_task ON original_file (task_id) WHERE task_id IS NOT NULL;

CREATE TABLE original_piece (
    file_id    bigint NOT NULL REFERENCES original_file ON DELETE CASCADE,
    position   integer NOT NULL,
    size_bytes integer NOT NULL,
    zstd       bytea NOT NULL,
    PRIMARY KEY (file_id, position)
);
-- Compressed already.
ALTER TABLE original_piece ALTER zstd SET STORAGE EXTERNAL;

CREATE TABLE column_mapping (
    name       text NOT NULL,
    definition jsonb NOT NULL,
    saved_at   timestamptz NOT NULL,
    saved_by   text NOT NULL
);
CREATE UNIQUE INDEX column_mapping_by_name ON column_mapping (lower(name));

-- Each file of the inbox as it was when last read, so that it is not read again until it changes.
CREATE TABLE inbox_file (
    name        identifier PRIMARY KEY,
    size_bytes  bigint NOT NULL,
    modified_ns bigint NOT NULL,
    refused     boolean NOT NULL
);

-- Nobody watches the inbox being read, so its refusals stay until a person, or a good copy of the file, ends them.
CREATE TABLE refused_file (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name         text NOT NULL,
    source       text NOT NULL,
    message      text NOT NULL,
    refused_at   timestamptz NOT NULL,
    dismissed_at timestamptz
);
CREATE UNIQUE INDEX refused_file_standing ON refused_file (name) WHERE dismissed_at IS NULL;

-- The days that the gateway's API has been asked about, and the payouts whose lines it has listed.
CREATE TABLE gateway_pull (
    gateway   identifier PRIMARY KEY,
    first_day date NOT NULL,
    next_day  date NOT NULL
);

CREATE TABLE pulled_payout (
    gateway    identifier NOT NULL,
    payout_ref identifier NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (gateway, payout_ref)
);
