-- Run once with psql, as PostgreSQL's administrator, with OWNER_PASSWORD and APP_PASSWORD in the environment.
\set ON_ERROR_STOP on
\getenv owner_password OWNER_PASSWORD
\getenv app_password APP_PASSWORD

-- `trueup migrate` grants this role what the application needs, and no more.
CREATE ROLE trueup_app NOLOGIN;
CREATE ROLE trueup LOGIN PASSWORD :'app_password' IN ROLE trueup_app;

-- Owns the tables. Only `trueup migrate` and `trueup restore` use it.
CREATE ROLE trueup_owner LOGIN PASSWORD :'owner_password';
CREATE DATABASE trueup OWNER trueup_owner TEMPLATE template0 ENCODING 'UTF8';
