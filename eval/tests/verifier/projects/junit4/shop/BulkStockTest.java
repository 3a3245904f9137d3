package shop;

public class BulkStockTest extends AbstractStockTest {
    @Override
    Stock stock(int count) {
        return new BulkStock(count);
    }
}
