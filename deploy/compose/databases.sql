-- PostgreSQL's image runs this once, on an empty volume.
\getenv owner WARDN_DB_PASSWORD
\getenv app WARDN_APP_DB_PASSWORD
\getenv keycloak KEYCLOAK_DB_PASSWORD

CREATE ROLE wardn_app LOGIN PASSWORD :'app';
CREATE ROLE wardn LOGIN PASSWORD :'owner' IN ROLE wardn_app;
CREATE DATABASE wardn OWNER wardn;

CREATE ROLE keycloak LOGIN PASSWORD :'keycloak';
CREATE DATABASE keycloak OWNER keycloak;

REVOKE ALL ON DATABASE wardn, keycloak FROM PUBLIC;
GRANT CONNECT, TEMPORARY ON DATABASE wardn TO wardn_app;
