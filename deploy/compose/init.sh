#!/bin/sh
# Writes .env with new passwords. It never replaces one, since the volumes hold the old ones.
set -eu
[ $# = 2 ] || { echo "usage: $0 wardn.example sso.example" >&2; exit 2; }
cd "$(dirname "$0")"
umask 077
set -o noclobber
{
	echo "WARDN_HOST=$1"
	echo "KEYCLOAK_HOST=$2"
	for name in POSTGRES_PASSWORD WARDN_DB_PASSWORD WARDN_APP_DB_PASSWORD KEYCLOAK_DB_PASSWORD KEYCLOAK_ADMIN_PASSWORD S3_SECRET_KEY; do
		echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
	done
} >.env
