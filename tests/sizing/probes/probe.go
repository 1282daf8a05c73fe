// Runs the printed settings of database/sql, with lib/pq. See pasted.py.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"strings"

	_ "github.com/lib/pq"
	"pool"
)

func repeat(conn *sql.Conn, query string, index int) error {
	query = fmt.Sprint(strings.Replace(query, "?", "$1", 1), " + ", index)
	for number := 0; number < 20; number++ {
		var answer int
		if err := conn.QueryRowContext(context.Background(), query, number).Scan(&answer); err != nil {
			return err
		}
		if answer != number+index {
			return fmt.Errorf("got %d", answer)
		}
	}
	return nil
}

func main() {
	db, err := sql.Open("postgres", os.Getenv("PROBE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	pool.Configure(db)
	var held []*sql.Conn
	fmt.Println("ok")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var reply any = "ok"
		switch command := lines.Text(); command {
		case "checkout":
			if conn, err := pool.Checkout(context.Background(), db); err != nil {
				reply = err
			} else {
				held = append(held, conn)
			}
		case "release":
			for _, conn := range held {
				conn.Close()
			}
			held = nil
		default:
			results := make(chan error)
			for index, conn := range held {
				go func(conn *sql.Conn, index int) { results <- repeat(conn, command, index) }(conn, index)
			}
			for range held {
				if err := <-results; err != nil {
					reply = err
				}
			}
		}
		fmt.Println(reply)
	}
}
